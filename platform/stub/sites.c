// Counts the traps of each syscall instruction, to tell the Sentry which are worth a shortcut.
#include "platform/stub/stub.h"

// Rewriting a site costs about as much as this many traps.
#define TRAPS_BEFORE_SHORTCUT 32

// A new site takes an empty place, or that of a site already reported, or of the coldest.
bool site_turns_hot(struct mailbox *mailbox, uint64_t site)
{
	struct site_count *count = mailbox->sites, *coldest = count;
	for (; count < mailbox->sites + COUNTED_SITES && count->site != (uint32_t)site; count++)
		if (count->traps % TRAPS_BEFORE_SHORTCUT < coldest->traps % TRAPS_BEFORE_SHORTCUT ||
		    (!count->traps && coldest->traps))
			coldest = count;
	if (count == mailbox->sites + COUNTED_SITES) {
		*coldest = (struct site_count){(uint32_t)site, 1};
		return false;
	}
	return count->traps < TRAPS_BEFORE_SHORTCUT && ++count->traps == TRAPS_BEFORE_SHORTCUT;
}
