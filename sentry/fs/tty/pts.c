#include "sentry/fs/tty/pts.h"

#include <linux/magic.h>

#include "sentry/fs/synthetic/tree.h"
#include "sentry/fs/tty/tty.h"
#include "sentry/vfs/devices.h"

#define TTY_GROUP 5

static int next_terminal(const struct query *query, int index)
{
	while (++index < TTY_LIMIT)
		if (tty_find(index))
			return index;
	return -1;
}

static bool terminal_exists(const struct query *query, struct attributes *attributes)
{
	const struct tty *tty = tty_find(query->keys[KEY_ITEM]);
	if (!tty)
		return false;
	attributes->uid = tty->owner;
	attributes->gid = TTY_GROUP;
	attributes->special_device = DEVICE_FIRST_PTS + tty->index;
	return true;
}

static const struct entry entries[] = {
	{.name = "",
	 .mode = S_IFCHR | 0620,
	 .next = next_terminal,
	 .key = KEY_ITEM,
	 .exists = terminal_exists},
	{.name = "ptmx", .mode = S_IFCHR | 0666, .device = DEVICE_PTMX},
	{0},
};

int pts_filesystem_create(struct inode **out)
{
	static struct filesystem filesystem = {.type = "devpts", .magic = DEVPTS_SUPER_MAGIC};
	static const struct entry root = {.name = "", .mode = S_IFDIR | 0755, .children = entries};
	return synthetic_create(&filesystem, &root, out);
}
