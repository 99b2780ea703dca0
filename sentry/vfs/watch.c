#include "sentry/vfs/watch.h"

#include "sentry/shortcut/answers.h"

void watch_add(struct inode *inode, struct watch *watch)
{
	answers_recall_all();
	list_append(&inode->watches, &watch->link);
}

void watch_remove(struct watch *watch)
{
	list_remove(&watch->link);
}

void watch_report(struct inode *inode, const struct watch_event *event)
{
	list_for_each_safe(watch, &inode->watches, struct watch, link)
		watch->report(watch, event);
}

static uint32_t with_type(uint32_t mask, const struct inode *inode)
{
	return inode_is_folder(inode) ? mask | IN_ISDIR : mask;
}

void watch_report_file(const struct dentry *dentry, uint32_t mask)
{
	struct watch_event event = {with_type(mask, dentry->inode), 0, dentry->name,
				    dentry_is_removed(dentry)};
	if (dentry->parent)
		watch_report(dentry->parent->inode, &event);
	event.name = (struct name){0};
	watch_report(dentry->inode, &event);
}

void watch_report_name(const struct dentry *folder, struct name name, const struct inode *inode,
		       uint32_t mask, uint32_t cookie)
{
	watch_report(folder->inode, &(struct watch_event){with_type(mask, inode), cookie, name, false});
}

uint32_t watch_new_cookie(void)
{
	static uint32_t last_cookie;
	return ++last_cookie ? last_cookie : ++last_cookie;
}

void watch_report_unlink(struct inode *inode)
{
	if (!inode_is_folder(inode))
		watch_report(inode, &(struct watch_event){.mask = IN_ATTRIB});
	watch_report_if_gone(inode);
}

void watch_report_if_gone(struct inode *inode)
{
	if (inode->attributes.links == 0 && inode->readers == 0 && inode->writers == 0)
		watch_report(inode, &(struct watch_event){.mask = IN_DELETE_SELF});
}
