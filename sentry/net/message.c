#include "sentry/net/message.h"

#include <errno.h>

int control_next(struct cursor *control, struct control_item *out)
{
	struct cmsghdr header;
	if (control->left < sizeof(header))
		return 0;
	cursor_copy(control, &header, sizeof(header));
	if (header.cmsg_len < sizeof(header) || header.cmsg_len - sizeof(header) > control->left)
		return -EINVAL;
	size_t size = header.cmsg_len - sizeof(header);
	*out = (struct control_item){header.cmsg_level, header.cmsg_type, cursor_over(control->at, size)};
	cursor_take(control, min_size(CMSG_ALIGN(size), control->left));
	return 1;
}

size_t message_control_room(const struct message *message)
{
	size_t left = message->control_room - message->control_used;
	return left > sizeof(struct cmsghdr) ? left - sizeof(struct cmsghdr) : 0;
}

void message_add_control(struct message *message, int level, int type, const void *data, size_t size)
{
	size_t left = message->control_room - message->control_used;
	if (left < CMSG_LEN(size))
		message->result_flags |= MSG_CTRUNC;
	if (left < sizeof(struct cmsghdr))
		return;
	size = min_size(size, message_control_room(message));

	struct task *task = message->io->task;
	struct cmsghdr header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
	struct uaddr at = uaddr_add(message->control_address, message->control_used);
	if (copy_to_user(task, at, &header, sizeof(header)) ||
	    copy_to_user(task, uaddr_add(at, sizeof(header)), data, size))
		message->result_flags |= MSG_CTRUNC;
	else
		message->control_used += min_size(CMSG_SPACE(size), left);
}

void message_add_control_int(struct message *message, int level, int type, int value)
{
	message_add_control(message, level, type, &value, sizeof(value));
}

void message_add_sender(struct message *message, struct ucred sender)
{
	if (!sender.pid)
		sender = UNKNOWN_SENDER;
	message_add_control(message, SOL_SOCKET, SCM_CREDENTIALS, &sender, sizeof(sender));
}
