package redis

// CensusLease is how long a store can go without knowing of a move.
const CensusLease = censusLease
