package servertest

// StandaloneMongoDB is a mongod without a replica set, and so without transactions.
var StandaloneMongoDB = mongoEngine("mongod", MongoConfig{}, "--dbpath", ".", "--wiredTigerCacheSizeGB", "0.25")
