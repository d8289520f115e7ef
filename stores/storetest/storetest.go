// Package storetest is the conformance suite for drivers of [stores.Store].
//
// A driver's test calls [Run]. The suite picks its cases by the store's
// [stores.Capabilities] and stays within the limits stated there. What a store
// that is not ordered or not atomic cannot do, it must refuse with
// [stores.ErrUnsupported].
//
// Expiry is tested in real time, so a server must share the test's clock. The
// suite never reopens a store: survival of a restart, read-only opening and the
// removal of expired entries from the engine are for the driver's own tests.
package storetest

import (
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// Run checks a driver against the store contract, in subtests that run one
// after another. Each calls open for a new, empty store, and closes it.
func Run(t *testing.T, open func(t *testing.T) stores.Store) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { runCase(t, open(t), c.run) })
	}
}

// cases is the suite. Each group is in the file of its subject, such as scans.go.
var cases = []struct {
	name string
	run  func(*harness)
}{
	{"NewStoreIsEmpty", newStoreIsEmpty},
	{"WritesReplaceAndDelete", writesReplaceAndDelete},
	{"KeysAndValuesAreBinary", keysAndValuesAreBinary},
	{"GetVisitsEachPlace", getVisitsEachPlace},
	{"ImpossibleKeysAreAbsent", impossibleKeysAreAbsent},
	{"SpacesAreApart", spacesAreApart},
	{"DropSpaceRemovesOneSpace", dropSpaceRemovesOneSpace},
	{"OnlyWrittenSpacesAreListed", onlyWrittenSpacesAreListed},

	{"ScansKeepToBounds", scansKeepToBounds},
	{"ScansResume", scansResume},
	{"ScansTakeSeveralRanges", scansTakeSeveralRanges},
	{"ScansResumeAfterRemovedKey", scansResumeAfterRemovedKey},
	{"LargeReadsAreWhole", largeReadsAreWhole},

	{"AbsentAndPresentChecks", absentAndPresentChecks},
	{"UnchangedChecks", unchangedChecks},
	{"RangeChecks", rangeChecks},
	{"RangeChecksCoverPartialScans", rangeChecksCoverPartialScans},
	{"RangeChecksIgnoreOtherKeys", rangeChecksIgnoreOtherKeys},
	{"RepeatedChecksSeeChanges", repeatedChecksSeeChanges},
	{"FirstFailedCheckIsReported", firstFailedCheckIsReported},
	{"BatchesAreAllOrNothing", batchesAreAllOrNothing},

	{"ExpiryIsStored", expiryIsStored},
	{"ExpiryPasses", expiryPasses},

	{"MalformedWritesAreRefused", malformedWritesAreRefused},
	{"KeyAndValueLimitsAreExact", keyAndValueLimitsAreExact},
	{"BatchLimitsAreExact", batchLimitsAreExact},
	{"UnorderedStoreRefusesRanges", unorderedStoreRefusesRanges},
	{"NonAtomicStoreRefusesSeveralKeys", nonAtomicStoreRefusesSeveralKeys},

	{"ArgumentsAreNotChanged", argumentsAreNotChanged},
	{"ArgumentsAreNotKept", argumentsAreNotKept},
	{"VisitErrorEndsTheCall", visitErrorEndsTheCall},
	{"VisitRunsOnTheCallersGoroutine", visitRunsOnTheCallersGoroutine},
	{"DoneContextIsRefused", doneContextIsRefused},
	{"ClosedStoreRefusesCalls", closedStoreRefusesCalls},
	{"CloseWaitsForCalls", closeWaitsForCalls},
	{"CloseRacesWithCalls", closeRacesWithCalls},

	{"NoUpdateIsLost", noUpdateIsLost},
	{"OneInsertWins", oneInsertWins},
	{"NoWriteSkew", noWriteSkew},
	{"NoPhantoms", noPhantoms},
	{"PresentChecksExcludeDeletes", presentChecksExcludeDeletes},
	{"BatchesDoNotInterleave", batchesDoNotInterleave},
	{"ReadsSeeFinishedCommits", readsSeeFinishedCommits},

	{"SnapshotsIgnoreLaterCommits", snapshotsIgnoreLaterCommits},
	{"DroppedSpaceIsKeptOrSnapshotLost", droppedSpaceIsKeptOrSnapshotLost},
	{"SnapshotsStopTheClock", snapshotsStopTheClock},
	{"SnapshotsAreSharedBesideAWriter", snapshotsAreSharedBesideAWriter},
	{"ManySnapshotsHoldNothingUp", manySnapshotsHoldNothingUp},
	{"SnapshotsAreReadFromAVisit", snapshotsAreReadFromAVisit},
	{"SnapshotsOutliveFailedReads", snapshotsOutliveFailedReads},
	{"CloseEndsSnapshots", closeEndsSnapshots},

	{"StoreWithoutLogsRefusesThem", storeWithoutLogsRefusesThem},
	{"LogsKeepTheOrderOfAppends", logsKeepTheOrderOfAppends},
	{"LongLogsAreWhole", longLogsAreWhole},
	{"ConcurrentAppendsAreInCommitOrder", concurrentAppendsAreInCommitOrder},
	{"RefusedCommitsAppendNothing", refusedCommitsAppendNothing},
	{"LogEndIsChecked", logEndIsChecked},
	{"LogEndIsInSnapshots", logEndIsInSnapshots},
	{"FollowersResumeFromEveryPosition", followersResumeFromEveryPosition},
	{"FollowersWaitForAppends", followersWaitForAppends},
	{"ExpiredEntriesAreAGap", expiredEntriesAreAGap},
	{"DroppedLogsAreAGap", droppedLogsAreAGap},
	{"ForeignPositionsAreAGap", foreignPositionsAreAGap},
	{"CancelEndsFollowers", cancelEndsFollowers},
	{"CloseEndsFollowers", closeEndsFollowers},
	{"StalledFollowersHoldNothingUp", stalledFollowersHoldNothingUp},

	{"RandomCallsMatchAMap", randomCallsMatchAMap},
}
