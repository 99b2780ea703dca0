// The bulletin: what the Sentry tells all stubs at once, in memory that they can only read. It has the epochs
// that end the terms of answers, and recent answers about settled paths, which seldom change. Each of those
// is for one audience: processes that see the same files with the same rights.
//
// Also compiled into the stub.
#pragma once

#include "platform/answers.h"

enum {
	BULLETIN_ROWS = 384,
	NOTICES_IN_A_ROW = 4, // a question may stand anywhere in its row
	BULLETIN_STATUSES = 448,
	NOTICE_OF_SUCCESS = BULLETIN_STATUSES, // as the result of a call that gives no status
};

struct notice {
	_Atomic uint32_t edition; // odd while it is being rewritten
	int32_t result;           // a negative errno, or the index of the status that a successful call gives
	uint64_t question, audience;
	struct answer_term term; // by the settled epoch
};

struct bulletin {
	_Atomic uint64_t epoch;
	_Alignas(64) _Atomic uint64_t settled_epoch;
	struct notice rows[BULLETIN_ROWS][NOTICES_IN_A_ROW];
	uint8_t statuses[BULLETIN_STATUSES][ANSWERED_STATUS_SIZE];
};
