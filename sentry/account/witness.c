#include "sentry/account/witness.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/address.h"
#include "sentry/loader/arguments.h"
#include "sentry/task/machine.h"
#include "sentry/task/task.h"

#define BATCH_SIZE 256
#define BATCH_DELAY (50 * MILLISECOND)

// A report that has happened `count` times since the last batch.
struct repeated {
	struct hash_node node;
	struct list_node link;
	enum report_kind kind;
	const char *op;
	struct actor actor;
	uint32_t count;
	char target[];
};

struct errand {
	struct acting acting;
	void (*body)(void *);
	void *argument;
};

static struct hash_table actings, batch_index;
static struct list batch;

static struct actor actor_of(const struct process *process)
{
	struct actor actor = {.pid = process->pid};
	memcpy(actor.name, process->leader->name, sizeof actor.name);
	return actor;
}

static struct actor current_actor(void)
{
	struct fiber *fiber = fiber_self();
	hash_for_each_match(acting, &actings, hash_u64((uintptr_t)fiber), struct acting, by_fiber) {
		if (acting->fiber == fiber)
			return acting->task ? actor_of(acting->task->process) : acting->actor;
	}
	return (struct actor){0};
}

bool witness_is_needed(void)
{
	return report_is_wanted(REPORT_DENY);
}

void witness_begin(struct acting *acting, const struct task *task)
{
	report_set_actor_source(current_actor);
	acting->fiber = fiber_self();
	acting->task = task;
	hash_insert(&actings, &acting->by_fiber, hash_u64((uintptr_t)acting->fiber));
}

void witness_end(struct acting *acting)
{
	hash_remove(&actings, &acting->by_fiber);
}

static void run_errand(void *argument)
{
	SCOPED_MEM struct errand *errand = argument;
	witness_begin(&errand->acting, NULL);
	errand->body(errand->argument);
	witness_end(&errand->acting);
}

struct fiber *witness_start_fiber(void (*body)(void *), void *argument)
{
	struct errand *errand = mem_alloc(sizeof *errand);
	if (!errand)
		return NULL;
	*errand = (struct errand){.acting.actor = current_actor(), .body = body, .argument = argument};
	struct fiber *fiber = fiber_start(run_errand, errand);
	if (!fiber)
		mem_free(errand);
	return fiber;
}

// ---- Batches

static void send_batch(void);

static void ring(struct alarm *alarm)
{
	send_batch();
}

static struct alarm batch_alarm = {.ring = ring};

static void send_batch(void)
{
	alarm_cancel(&batch_alarm);
	list_for_each_safe(item, &batch, struct repeated, link) {
		report_send(&(struct report){item->kind, item->op, item->target, .value = item->count,
					     .actor = &item->actor});
		hash_remove(&batch_index, &item->node);
		list_remove(&item->link);
		mem_free(item);
	}
}

// `op` is a literal.
static void add_to_batch(enum report_kind kind, const char *op, const char *target)
{
	size_t length = strnlen(target, REPORT_MAX_TEXT);
	uint64_t hash = hash_bytes(target, length, kind);
	hash_for_each_match(known, &batch_index, hash, struct repeated, node) {
		if (known->op == op && strncmp(known->target, target, REPORT_MAX_TEXT) == 0) {
			known->count++;
			return;
		}
	}
	if (batch_index.count == BATCH_SIZE)
		send_batch();
	struct repeated *item = mem_alloc(sizeof *item + length + 1);
	if (!item)
		return;
	*item = (struct repeated){.kind = kind, .op = op, .actor = current_actor(), .count = 1};
	memcpy(item->target, target, length);
	if (list_is_empty(&batch))
		alarm_set(&batch_alarm, deadline_after(BATCH_DELAY));
	list_append(&batch, &item->link);
	hash_insert(&batch_index, &item->node, hash);
}

static void format_path(const struct path *path, const struct name *name, struct buffer *out)
{
	path_format(NULL, path, out);
	if (!name)
		return;
	buffer_add_text(out, "/");
	buffer_add(out, name->text, name->length);
}

void witness_miss(const struct path *folder, struct name name, const char *rest, enum purpose purpose)
{
	if (!report_is_wanted(REPORT_MISS))
		return;
	SCOPED_BUFFER struct buffer path = {0};
	format_path(folder, &name, &path);
	buffer_add_text(&path, rest);
	if (!path.failed)
		add_to_batch(REPORT_MISS, purpose_words[purpose], buffer_text(&path));
}

void witness_unsupported(const char *syscall)
{
	if (report_is_wanted(REPORT_UNSUPPORTED))
		add_to_batch(REPORT_UNSUPPORTED, "", syscall);
}

// ---- What is sent at once

void witness_exec(struct task *task, const char *path, const struct packed_strings *arguments)
{
	report_activity();
	if (!report_is_wanted(REPORT_EXEC))
		return;
	char joined[REPORT_MAX_TEXT + 1];
	size_t length = min_size(arguments->text.length, REPORT_MAX_TEXT);
	memcpy(joined, buffer_text(&arguments->text), length);
	for (char *end = joined; (end = memchr(end, '\0', length - (size_t)(end - joined)));)
		*end = REPORT_ARGUMENT_END[0];
	joined[length] = '\0';
	struct actor actor = actor_of(task->process);
	report_send(&(struct report){REPORT_EXEC, .target = path, .detail = joined, .actor = &actor});
}

void witness_exit(const struct process *process)
{
	send_batch();
	struct actor actor = actor_of(process);
	report_send(&(struct report){REPORT_EXIT, .value = process->exit_status, .actor = &actor});
}

void witness_refused_write(const struct path *path, const struct name *name)
{
	if (!report_is_wanted(REPORT_DENY))
		return;
	SCOPED_BUFFER struct buffer target = {0};
	format_path(path, name, &target);
	report_send(&(struct report){REPORT_DENY, "write", buffer_text(&target), .value = name != NULL});
}

// A resolver that is left to guess asks for the name of the machine too.
void witness_refused_name(const char *name)
{
	if (strcmp(name, machine()->names.nodename) != 0)
		report_send(&(struct report){REPORT_DENY, "resolve", .target = name});
}

void witness_refused_address(const struct ip_endpoint *endpoint)
{
	report_send(&(struct report){REPORT_DENY, "connect", .target = endpoint_text(endpoint).text});
}
