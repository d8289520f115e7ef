// Package crash has the work that is interrupted by the tests of kills, power
// cuts and failing disks, and the checks of what is left. Only tests import it:
// its own, and those of stores/pebble/internal/pebblefs.
//
// Work and checks run under [testing/synctest]. So a dead process's lease is
// waited out at once, and a live one is never lost to a slow machine.
package crash
