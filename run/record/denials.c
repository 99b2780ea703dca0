#include "run/record/denials.h"

#include <string.h>

#include "base/alloc.h"

// For refusals and misses each, so that a flood of probes cannot push a refusal out.
#define MAX_LIST_BYTES (512 * KIB)

static size_t size_of_entry(const struct report *report)
{
	return sizeof(struct denial) + strlen(report->op) + strlen(report->target) + strlen(report->rule) +
	       strlen(report->fix) + 4;
}

static const char *append_text(char **room, const char *text)
{
	const char *copy = *room;
	*room = stpcpy(*room, text) + 1;
	return copy;
}

static struct denial *add_entry(struct denials *denials, const struct report *report, uint64_t hash)
{
	bool is_miss = report->kind == REPORT_MISS;
	size_t *used = is_miss ? &denials->miss_bytes : &denials->refusal_bytes;
	size_t size = size_of_entry(report);
	struct denial *denial = *used + size <= MAX_LIST_BYTES ? mem_alloc(size) : NULL;
	if (!denial)
		return NULL;
	*used += size;
	char *room = (char *)(denial + 1);
	denial->op = append_text(&room, report->op);
	denial->target = append_text(&room, report->target);
	denial->rule = append_text(&room, report->rule);
	denial->fix = append_text(&room, report->fix);
	denial->actor = *report->actor;
	denial->is_miss = is_miss;
	list_append(is_miss ? &denials->misses : &denials->refusals, &denial->link);
	hash_insert(&denials->index, &denial->node, hash);
	return denial;
}

const struct denial *denials_add(struct denials *denials, const struct report *report, bool *is_first)
{
	uint64_t count = report->kind == REPORT_MISS ? (uint32_t)report->value : 1;
	*is_first = false;
	denials->added++;
	uint64_t hash = hash_bytes(report->target, strlen(report->target), report->kind);
	hash_for_each_match(denial, &denials->index, hash, struct denial, node) {
		if (strcmp(denial->op, report->op) == 0 && strcmp(denial->target, report->target) == 0 &&
		    strcmp(denial->rule, report->rule) == 0) {
			denial->count += count;
			denial->latest = denials->added;
			return denial;
		}
	}
	struct denial *denial = add_entry(denials, report, hash);
	if (denial) {
		denial->count = count;
		denial->latest = denials->added;
	} else {
		denials->dropped++;
	}
	*is_first = denial;
	return denial;
}

const struct denial *denials_next(const struct denials *denials, const struct denial *after)
{
	if (after && after->is_miss)
		return list_next(after, struct denial, link);
	const struct denial *next = after ? list_next(after, struct denial, link)
					  : list_first(&denials->refusals, struct denial, link);
	return next ? next : list_first(&denials->misses, struct denial, link);
}

void denials_free(struct denials *denials)
{
	hash_for_each_safe(denial, &denials->index, struct denial, node) {
		hash_remove(&denials->index, &denial->node);
		mem_free(denial);
	}
	hash_free(&denials->index);
	*denials = (struct denials){0};
}
