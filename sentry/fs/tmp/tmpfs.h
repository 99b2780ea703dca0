// Scratch folders and memfds: files that live in the Sentry's memory and vanish with it. A small file lies on
// the heap and needs no host descriptor; one that is mapped or large moves to a host memfd.
#pragma once

#include "sentry/vfs/file.h"

// Makes an empty file system, and gives a reference to its root folder, for mount_add.
MUST_CHECK int tmpfs_new(mode_t mode, uid_t uid, gid_t gid, struct inode **out);
// Caps the bytes that the one with this root holds.
void tmpfs_set_size(struct inode *root, uint64_t bytes);
// Caps the bytes that all of them hold together, memfds included. Past it, writes give ENOSPC.
void tmpfs_set_capacity(uint64_t bytes);
uint64_t tmpfs_bytes_used(void);

// An empty file with no path, open for reading and writing. /proc shows "/NAME (deleted)".
MUST_CHECK int tmpfs_open_unnamed(struct task *task, const char *name, bool sealable, struct file **out);

// memfd_create(2), without the descriptor.
MUST_CHECK int memfd_open(struct task *task, const char *name, unsigned flags, struct file **out);

// ---- For the VFS, whose resident names all lead to nodes made here.

// Fits inode_ops.create, for a node of any type that the Sentry keeps in a folder of any file system.
MUST_CHECK int tmpfs_create(struct creation *creation);
bool tmpfs_holds(const struct inode *inode);
// Gives a new regular file its content.
MUST_CHECK int tmpfs_fill(struct inode *inode, const void *data, size_t size);
