// The files of a change folder itself. Each function that gives an int gives a negative errno on failure.
#pragma once

#include "run/changes/change_set.h"

struct object_name {
	char text[40];
};

struct object_name store_name(uint64_t object);
// -EPROTO if there is no such object.
MUST_CHECK int store_stamp(const struct change_set *set, uint64_t object, struct host_stamp *out);
// Lets the owner read an object whatever its mode, which store_stamp goes on giving.
MUST_CHECK int store_make_readable(const struct change_set *set, uint64_t object);
// A number above all that are taken.
MUST_CHECK int store_find_free_number(const struct change_set *set, uint64_t *out);

// Gets the folder onto the disk, with the objects that its changes need.
MUST_CHECK int store_flush(const struct change_set *set);
// Replaces the journal, at one stroke and on the disk, by one that says just the set's changes. None may have
// an origin.
MUST_CHECK int store_write_journal(const struct change_set *set);
// -ENOTEMPTY if the folder has a name that a change folder would not.
MUST_CHECK int store_check_names(int folder);
// Removes what a change folder holds, and nothing else. The changes are gone from the first step on.
MUST_CHECK int store_empty(int folder);
// The same, but not even a power cut leaves a journal without its objects.
MUST_CHECK int store_empty_in_order(int folder);
