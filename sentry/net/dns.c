#include "sentry/net/dns.h"

#include <string.h>

enum {
	FLAG_REPLY = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_RECURSION_DESIRED = 0x0100,
	FLAG_RECURSION_AVAILABLE = 0x0080,
};

// A compressed name that points at the question's.
#define NAME_OF_QUESTION (NS_CMPRSFLGS << 8 | NS_HFIXEDSZ)
#define ANSWER_LIFETIME_SECONDS 60

static ns_rcode parse_name(struct cursor *message, char name[NS_MAXCDNAME])
{
	size_t used = 0;
	bool is_text = true;
	for (size_t length; (length = cursor_u8(message));) {
		const char *label = cursor_take(message, length);
		// Each label takes a length byte too, and the name ends with one more.
		if (!label || length > NS_MAXLABEL || used + length + 2 > NS_MAXCDNAME)
			return ns_r_formerr;
		// As text, a label with one of these in it would read as another name.
		is_text &= !memchr(label, '.', length) && !memchr(label, '\0', length);
		memcpy(name + used, label, length);
		used += length;
		name[used++] = '.';
	}
	name[used ? used - 1 : 0] = '\0';
	return is_text && used ? ns_r_noerror : ns_r_nxdomain;
}

int dns_parse_query(struct cursor message, struct dns_query *out)
{
	*out = (struct dns_query){.id = ntohs(cursor_u16(&message))};
	out->flags = ntohs(cursor_u16(&message));
	unsigned questions = ntohs(cursor_u16(&message));
	cursor_take(&message, 3 * sizeof(uint16_t)); // the counts of the other sections, which are not read
	if (message.failed || out->flags & FLAG_REPLY)
		return -1;
	if (out->flags & FLAG_OPCODE)
		return ns_r_notimpl;
	if (questions != 1)
		return ns_r_formerr;

	struct cursor start = message;
	ns_rcode code = parse_name(&message, out->name);
	out->type = ntohs(cursor_u16(&message));
	unsigned class = ntohs(cursor_u16(&message));
	if (message.failed || code == ns_r_formerr)
		return ns_r_formerr;
	out->question = cursor_over(start.at, start.left - message.left);
	return class == ns_c_in ? (int)code : ns_r_refused;
}

void dns_write_reply(const struct dns_query *query, ns_rcode code, const struct in_addr *address,
		     struct buffer *out)
{
	bool answers = address && (query->type == ns_t_a || query->type == ns_t_any);
	uint16_t flags = FLAG_REPLY | FLAG_RECURSION_AVAILABLE |
			 (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)) | code;
	uint16_t header[] = {
		htons(query->id), htons(flags), htons(query->question.left > 0), htons(answers), 0, 0};
	buffer_add(out, header, sizeof(header));
	if (query->question.left)
		buffer_add(out, query->question.at, query->question.left);
	if (!answers)
		return;
	buffer_add_u16(out, htons(NAME_OF_QUESTION));
	buffer_add_u16(out, htons(ns_t_a));
	buffer_add_u16(out, htons(ns_c_in));
	buffer_add_u32(out, htonl(ANSWER_LIFETIME_SECONDS));
	buffer_add_u16(out, htons(sizeof(*address)));
	buffer_add(out, address, sizeof(*address));
}
