// The content of host files, where the gofer is reached over a byte stream. It makes a handle behave as a
// descriptor would, with few calls: reads are served from bytes that were read ahead, and mappings from a
// memory file that all who open the same host file share.
//
// - A write goes to the host at once. Stores through a shared mapping go at msync, fsync and the last munmap,
//   and otherwise in the background. Inside, reads, writes and mappings always agree.
// - Each reply tells the file's size and times. They are believed as long as a node's attributes are, and if
//   the host has changed the file, what is kept is dropped, or read again if it is mapped.
// - What is not mapped is dropped, the least recently used first, to stay within a bound.
//
// All but the first two sleep.
#pragma once

#include "gofer/fs/io.h"

struct gofer_call;
struct gofer_node;
struct host_file;
struct mapping_source;

// How much memory the sandbox has. What is not mapped takes at most a quarter.
void cache_set_memory(uint64_t bytes);
// Before the host file is freed.
void cache_detach(struct host_file *file);
// Gives up what is kept of a file that has no name left, unless it is open.
void cache_drop_if_removed(const struct gofer_node *node);

// Whether opening this node's file again need not bring its first bytes. Does not sleep.
bool cache_has_start_of(const struct gofer_node *node);
// Gives a newly opened regular file its content. The call's reply has been read up to its state.
MUST_CHECK int cache_attach(struct host_file *file, struct gofer_call *call, bool was_truncated);
// As host_file_io.
MUST_CHECK long cache_io(struct host_file *file, struct fs_io *io, void *data);
// Brings the file's node up to date, and its mappings with it.
MUST_CHECK int cache_refresh(struct host_file *file);
// We have changed the size of the node's file by its name.
void cache_note_truncation(struct gofer_node *node);
// As file_ops.mmap. The file must belong to a node.
MUST_CHECK int cache_map(struct host_file *file, bool shared, struct mapping_source *out);
// Moves the mappings of the node's earlier files to their successors (follow.h), unless one can store.
void cache_follow(struct gofer_node *node);
// For when a command has ended, and the Sentry may be ended at any moment.
void cache_write_all_back(void);
