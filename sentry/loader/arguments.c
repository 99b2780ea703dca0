#include "sentry/loader/arguments.h"

#include <errno.h>
#include <string.h>

#include "platform/packed_lists.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"

#define STRING_MAX_SIZE (128 * KIB)
#define TOTAL_FLOOR (128 * KIB)
#define TOTAL_CEILING (6 * MIB)
#define CACHED_PAGES 8

// The strings tend to lie together, and copying a page costs little more than copying one of them.
struct page_cache {
	struct task *task;
	uint64_t addresses[CACHED_PAGES]; // 0 for an empty slot
	char pages[CACHED_PAGES][GUEST_PAGE_SIZE];
};

// The bytes from `address` to the end of its page, or NULL.
static const char *view(struct page_cache *cache, uint64_t address, size_t *size)
{
	uint64_t page = page_down(address);
	size_t slot = page / GUEST_PAGE_SIZE % CACHED_PAGES;
	if (page == 0)
		return NULL;
	if (cache->addresses[slot] != page) {
		if (copy_from_user(cache->task, cache->pages[slot], uaddr_of(page), GUEST_PAGE_SIZE))
			return NULL;
		cache->addresses[slot] = page;
	}
	*size = page + GUEST_PAGE_SIZE - address;
	return cache->pages[slot] + (address - page);
}

static int read_pointer(struct page_cache *cache, struct uaddr address, uint64_t *pointer)
{
	size_t size = 0;
	const char *bytes = view(cache, address.value, &size);
	if (!bytes)
		return -EFAULT;
	if (size < sizeof(*pointer))
		return copy_from_user(cache->task, pointer, address, sizeof(*pointer));
	memcpy(pointer, bytes, sizeof(*pointer));
	return 0;
}

static int check_total(const struct exec_arguments *all)
{
	if (all->arguments.text.failed || all->environment.text.failed)
		return -ENOMEM;
	size_t pointers = (all->arguments.count + all->environment.count) * sizeof(uint64_t);
	return pointers + all->arguments.text.length + all->environment.text.length > all->limit ? -E2BIG : 0;
}

static void add_string(struct packed_strings *list, const char *text)
{
	buffer_add(&list->text, text, strlen(text) + 1);
	list->count++;
}

static int add_user_string(struct packed_strings *list, struct page_cache *cache, uint64_t address)
{
	for (size_t length = 0;;) {
		size_t size = 0;
		const char *bytes = view(cache, address + length, &size);
		if (!bytes)
			return -EFAULT;
		const char *end = memchr(bytes, '\0', size);
		if (end)
			size = (size_t)(end - bytes) + 1;
		length += size;
		if (length > STRING_MAX_SIZE)
			return -E2BIG;
		buffer_add(&list->text, bytes, size);
		if (end) {
			list->count++;
			return 0;
		}
	}
}

static int add_user_list(struct exec_arguments *all, struct packed_strings *list, struct page_cache *cache,
			 struct uaddr next)
{
	if (uaddr_is_null(next))
		return 0;
	for (;; next = uaddr_add(next, sizeof(uint64_t))) {
		uint64_t pointer = 0;
		int error = read_pointer(cache, next, &pointer);
		if (error || pointer == 0)
			return error;
		error = add_user_string(list, cache, pointer);
		if (!error)
			error = check_total(all);
		if (error)
			return error;
	}
}

static size_t limit_for(const struct task *task)
{
	return max_size(TOTAL_FLOOR, min_size(TOTAL_CEILING, task_limit(task, RLIMIT_STACK) / 4));
}

static int finish(struct exec_arguments *all)
{
	// Too many programs take for granted that they have a name.
	if (all->arguments.count == 0)
		add_string(&all->arguments, "");
	return check_total(all);
}

// False if they did not come with the call.
static bool add_packed_lists(struct exec_arguments *all, struct task *task)
{
	struct packed_lists lists;
	size_t size = context_peek(task->context, PACKED_LISTS_ADDRESS, &lists, sizeof lists);
	const char *end = (const char *)&lists + size;
	if (end <= lists.text || end[-1] != '\0')
		return false;
	for (const char *text = lists.text; text < end; text += strlen(text) + 1)
		add_string(all->arguments.count < lists.argument_count ? &all->arguments : &all->environment,
			   text);
	return true;
}

int exec_arguments_from_user(struct exec_arguments *out, struct task *task, struct uaddr arguments,
			     struct uaddr environment)
{
	out->limit = limit_for(task);
	if (add_packed_lists(out, task))
		return finish(out);
	struct page_cache cache;
	cache.task = task;
	memset(cache.addresses, 0, sizeof(cache.addresses));
	int error = add_user_list(out, &out->arguments, &cache, arguments);
	if (!error)
		error = add_user_list(out, &out->environment, &cache, environment);
	return error ? error : finish(out);
}

int exec_arguments_from_lists(struct exec_arguments *out, struct task *task, char *const *arguments,
			      char *const *environment)
{
	out->limit = limit_for(task);
	for (; *arguments; arguments++)
		add_string(&out->arguments, *arguments);
	for (; *environment; environment++)
		add_string(&out->environment, *environment);
	return finish(out);
}

int exec_arguments_replace_first(struct exec_arguments *all, const char *const *words, size_t count)
{
	struct packed_strings old = all->arguments;
	all->arguments = (struct packed_strings){.count = old.count - 1};
	for (size_t i = 0; i < count; i++) {
		if (words[i])
			add_string(&all->arguments, words[i]);
	}
	size_t first_size = strlen(old.text.data) + 1;
	buffer_add(&all->arguments.text, old.text.data + first_size, old.text.length - first_size);
	buffer_free(&old.text);
	return check_total(all);
}

void exec_arguments_release(struct exec_arguments *all)
{
	buffer_free(&all->arguments.text);
	buffer_free(&all->environment.text);
}
