// What the Sentry may ask of the file gofer. Requests name files by grant and path, so the gofer knows the
// full current name of what it acts on, and holds nothing for a name that is merely known.
//
// - A name is a u32 grant and a string path. The path is "" for the grant itself, and has no empty, "." or
// ".."
//   part. No symlink in it is followed: the Sentry resolves those in the workload's view.
// - An object is a u64 handle; if that is 0, a name and the u64 inode number it must have (0 for any, else
// ESTALE).
// - A handle is a u64, for a file that the gofer keeps open: any file on a plain byte stream, and otherwise
//   only folders and files that have no name yet.
//
// Every request starts with a u32 count of handles that are no longer needed, and those handles. So closing
// takes no call of its own.
#pragma once

#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "gofer/wire/bundle.h"

#define FS_MAX_PATH (32 * KIB)
#define FS_MAX_TRANSFER (128 * KIB)
#define FS_MAX_RELEASED 256
#define FS_MAX_WALK 64
#define FS_MAX_AHEAD WIRE_MAX_BUNDLE
#define FS_MAX_ENTRIES 768
#define FS_MAX_ROOTS 256
// What a watch reports: changes, whoever makes them. Reads by the host are none of the workload's business.
#define FS_WATCHED_EVENTS \
	(IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_DELETE_SELF | \
	 IN_MOVE_SELF)

enum fs_operation {
	// name of a folder, string path below it -> for each part that exists: attributes, and for a symlink
	// its target ("" if that is denied), which ends the walk. The code is 0, or the positive errno that
	// the next part gave.
	FS_WALK = WIRE_FIRST_OPERATION,
	// object -> attributes. The code is 1 in a staged grant.
	FS_STAT,
	// object -> string
	FS_READ_LINK,
	// object, u64 position -> entries, u8 0, u64 handle. An entry is u8 enum fs_entry_kind, string name,
	// and the rest. The code is 1 if there may be more; a named folder then gets a handle.
	FS_LIST,
	// object -> struct fs_usage
	FS_STATFS,
	// name, u64 inode number or 0, u32 enum fs_open_flag, u32 mode -> attributes, u64 handle or 0, and a
	// descriptor where those can pass. ELOOP for a symlink, and ENXIO for a FIFO, socket or device.
	// Where they cannot, a file's handle is followed by struct fs_state, u8 whether its first bytes
	// come, u8 whether those are all, and the bytes.
	FS_OPEN,
	// name, u32 mode -> attributes
	FS_MAKE_FOLDER,
	// name, string target -> attributes
	FS_MAKE_SYMLINK,
	// object, name -> attributes
	FS_LINK,
	// name, u8 whether it is a folder
	FS_REMOVE,
	// name, name, u32 RENAME_NOREPLACE or RENAME_EXCHANGE. If the code is 1, the move was held and took
	// copies, and the attributes of what has the second name follow.
	FS_RENAME,
	// object, struct fs_change -> attributes
	FS_CHANGE,
	// object, string key -> the value
	FS_GET_XATTR,
	// object -> keys, each ending in a NUL
	FS_LIST_XATTRS,
	// object, string key, blob value, u32 XATTR_CREATE or XATTR_REPLACE
	FS_SET_XATTR,
	// object, string key
	FS_REMOVE_XATTR,
	// handle, struct fs_io, the bytes to write -> the bytes read, then struct fs_io as the call left it,
	// and struct fs_state
	FS_IO,
	// object -> the descriptor from which events are read, where those can pass. The code is the watch.
	FS_WATCH,
	// i32 watch
	FS_UNWATCH,
	// -> the waiting events, as inotify gives them, or EAGAIN
	FS_READ_EVENTS,
	// i32 pid, u8 detail -> struct usage
	FS_MEASURE,
	// object -> attributes. A held file is no longer open for writing, so the host may get a checked
	// copy.
	FS_SETTLE,
	// Nothing but the handles that are no longer needed. Once anything is watched, the reply also means
	// that the gofer has closed the descriptors which it sent before.
	FS_CLOSE,
	// i32 a CPU that may take a share of the work, or -1. For each item, u8 enum fs_ahead_kind, and its
	// name -> for each, u8 0 if it is left out, or else u8 1, attributes, and a folder's entries and u8 0
	// as from FS_LIST. The files' descriptors, for reading, come as a bundle.
	FS_AHEAD,
	// name of a folder, strings -> for each name in it, u32 errno, and attributes if that is 0
	FS_STAT_ENTRIES,
	// -> struct fs_root for each of the first FS_MAX_ROOTS grants
	FS_STAT_ROOTS,
	FS_OPERATION_END,
};

enum fs_entry_kind {
	FS_ENTRY_NONE,
	FS_ENTRY_FULL,  // u64 the position after it, attributes
	FS_ENTRY_BRIEF, // the u64 inode number of a regular file
};

enum fs_ahead_kind {
	FS_AHEAD_FILE,
	FS_AHEAD_FOLDER,
	FS_AHEAD_BRIEF_FOLDER, // its regular files come as FS_ENTRY_BRIEF
};

enum fs_open_flag {
	FS_OPEN_READ = 1 << 0,
	FS_OPEN_WRITE = 1 << 1,
	FS_OPEN_TRUNCATE = 1 << 2,
	FS_OPEN_CREATE = 1 << 3,     // a new file; EEXIST if the name is taken
	FS_OPEN_UNNAMED = 1 << 4,    // a new file with no name, in the named folder
	FS_OPEN_FOLDER = 1 << 5,     // to lock or sync it; gives a handle only
	FS_OPEN_ON_HOST = 1 << 6,    // EROFS rather than a staged or held copy
	FS_OPEN_WITH_START = 1 << 7, // send its first bytes, if no descriptor can pass
	FS_OPEN_ALL = (1 << 8) - 1,
};

// None of these structs has padding. They travel as they are.

struct fs_time {
	int64_t seconds;
	int64_t nanoseconds; // in a change, also UTIME_NOW or UTIME_OMIT
};

struct fs_attributes {
	uint64_t device, inode;
	uint64_t size, blocks;
	uint32_t mode, links;
	uint32_t uid, gid;
	uint32_t block_size, special_device;
	struct fs_time accessed, modified, changed;
	struct fs_time born; // zero if the host does not say, or may change it
	// 0 for the host's own file. A staged or held one has a number, and is not the file that a descriptor
	// from before holds, even if it shows the same inode. Its own descriptor shows another identity.
	uint64_t object;
};

// What FS_STAT gives for a grant itself.
struct fs_root {
	int64_t code;
	struct fs_attributes attributes;
};

// An open file as the host has it, before a request acted and after.
struct fs_state {
	struct fs_attributes before, after;
	uint64_t is_recent; // it changed so lately that a further change might leave its times as they are
};

struct fs_usage {
	uint64_t type, block_size, name_limit;
	uint64_t blocks, free_blocks, available_blocks;
	uint64_t files, free_files;
};

enum fs_change_flag {
	FS_CHANGE_MODE = 1 << 0, // set-id bits are dropped
	FS_CHANGE_SIZE = 1 << 1,
	FS_CHANGE_TIMES = 1 << 2,
};

struct fs_change {
	uint32_t what, mode;
	int64_t size;
	struct fs_time accessed, modified;
};

static inline struct timespec fs_time_to_timespec(struct fs_time time)
{
	return (struct timespec){time.seconds, time.nanoseconds};
}

static inline struct fs_time fs_time_from_timespec(struct timespec time)
{
	return (struct fs_time){time.tv_sec, time.tv_nsec};
}

// Only the user's own extended attributes exist. The rest hold ACLs, labels and capabilities.
static inline bool fs_xattr_is_served(const char *key)
{
	return strncmp(key, "user.", strlen("user.")) == 0;
}
