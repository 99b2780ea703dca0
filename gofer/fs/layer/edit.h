// Changes to a layer. Each is one transaction of the journal, happens whole or not at all, and leaves the
// host as it is. Nothing here judges a name. Call these with the gofer's `names` lock held exclusively.
#pragma once

#include "gofer/fs/copy.h"
#include "gofer/fs/layer/layer.h"

// 0 if the name is free and its folder exists.
MUST_CHECK int edit_check_free(struct file_name name);
// As copy_make.
MUST_CHECK int edit_make(struct file_name name, const struct blueprint *blueprint);
// Gives the object one more name, in the place of any file that has it. An object that is left without a name
// is removed.
MUST_CHECK int edit_bind(struct file_name name, struct stored *object);

enum copy_flag {
	COPY_CONTENT = 1 << 0,
	COPY_IDENTITY = 1 << 1, // it goes on showing the host file's inode number
};

// Replaces `file`, which was found under that name, with an object that can be changed.
MUST_CHECK int edit_copy_up(struct file_name name, unsigned copy_flags, struct found *file);
// `type` is that of what it has; a folder must be empty.
MUST_CHECK int edit_remove(struct file_name name, mode_t type);
// As renameat2, in a staged grant. It copies nothing, however large the file or folder.
MUST_CHECK int edit_move(struct file_name from, struct file_name to, unsigned flags);
// What rename asks of its two ends; `to` is zeroed if that name is free. 1 if they are one file.
MUST_CHECK int edit_check_move(struct file_name from, struct file_name to, unsigned flags,
			       struct fs_attributes *source, struct fs_attributes *target);

// For held changes, which lie over a host that does change.
// Lets the host show again.
MUST_CHECK int edit_forget(struct file_name name);
// Notes what the host has there now.
MUST_CHECK int edit_restamp(struct file_name name);
// Brings back a removed folder of the host's, and removes what is in it, in a transaction each.
MUST_CHECK int edit_revive(struct file_name name);
