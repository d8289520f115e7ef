package spaces

// Restore has one entry from the start of a restore to its end. The spaces of the restore's
// trial have this name and a number.
const Restore = "$restore"
