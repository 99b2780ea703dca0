// What the VFS and the rest of the core call in the kinds of file that are built on it. Each is defined by
// that kind.
#pragma once

#include "sentry/vfs/file.h"

// Each is as inode_ops.open, for a node on any file system. A pipe that is opened again through /proc comes
// to fifo_open too. Opening a FIFO may wait for its other end.
MUST_CHECK int fifo_open(struct task *task, struct inode *inode, int flags, struct file **out);
MUST_CHECK int character_device_open(struct task *task, dev_t device, int flags, struct file **out);

// Empties file->epoll_items, after the file's last reference and before its release.
void epoll_forget_file(struct file *file);

bool file_is_eventfd(const struct file *file);
// For an event in the Sentry. A full counter stays as it is.
void eventfd_count_one(struct file *file);

bool file_is_netlink(const struct file *file);
// Queues one datagram as if the kernel had sent it, for mq_notify. If there is no room, the reader gets
// ENOBUFS. Never sleeps.
void netlink_deliver(struct file *file, const void *data, size_t size);
