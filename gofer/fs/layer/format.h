// A change folder: what a run staged or held, as the file gofer writes it and `sentryrun changes` reads it.
//
//	journal     CHANGES_MAGIC, a u32 version, then transactions
//	objects/N   an ordinary file, symlink or empty folder, named by a decimal number from 1 up. It has the
//	            content, mode, times and user attributes of every name that is bound to it.
//
// The journal builds one tree of entries for each grant (entries.h). A transaction is a blob of records
// (base/cursor.h), appended with one write once the objects that it names are whole. So after a kill at any
// moment the folder is valid: a last transaction that is cut short never happened, an object that no entry
// names is rubbish, and a folder without a journal, or with an empty one, holds no changes.
//
// A path is relative to its grant, and "" is the grant itself. Nothing here says what is protected: a reader
// judges the names again.
#pragma once

#include <stdint.h>

#define CHANGES_JOURNAL "journal"
#define CHANGES_OBJECTS "objects"
#define CHANGES_MAGIC "sentryrun changes\n"
#define CHANGES_VERSION 1
#define CHANGES_MAX_JOURNAL ((uint64_t)1 << 30)
#define CHANGES_MAX_ENTRIES (1 << 21)

// A record is a u8 of these, a u32 that numbers the grant, a string with a path, and then:
enum record_kind {
	// u8 whether it is a folder, u8 whether it is staged. The path is the grant's own, on the host. It
	// comes before the grant's other records. In a grant that is not staged, every change was held.
	RECORD_GRANT = 1,
	// struct host_stamp: what the host had at this path of its own when the run hid or copied it. A later
	// record replaces an earlier. Where there is none the host had nothing, unless the path lies in a
	// folder that was moved whole.
	RECORD_SEEN,
	// u8 enum entry_kind, u64 object or 0, string origin or "". Folders on the way become ENTRY_KEPT. The
	// entries below stay, unless the kind is ENTRY_REMOVED.
	RECORD_SET,
	// Forgets the entry and all below it, so that the host shows again.
	RECORD_DROP,
	// string path. The two paths swap their entries, with all below them; either may have none.
	RECORD_SWAP,
};

// An entry's place on the host is its origin if it has one, and else its name in its parent's place. Only
// a move in a staged grant gives an origin.
enum entry_kind {
	ENTRY_KEPT,    // what the host has at that place; the entries below override a folder's content
	ENTRY_REMOVED, // nothing
	ENTRY_STORED,  // the object; if that is a folder, it holds only the entries below
	ENTRY_MERGED,  // as ENTRY_KEPT, for a folder, but with the object's mode, times and attributes
};

// Has no padding. The mode is 0 if the host had nothing.
struct host_stamp {
	uint32_t mode, links;
	uint64_t inode, size;
	int64_t modified, changed; // in nanoseconds
	uint64_t object; // into which it was copied, or 0. In a staged grant its other hard links show that
			 // too.
};
