#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

static atomic_size_t in_use;
static size_t cap = PTRDIFF_MAX;
static _Atomic uint64_t failure_countdown;

static bool may_allocate(size_t size)
{
	if (failure_countdown && atomic_fetch_sub(&failure_countdown, 1) == 1)
		return false;
	size_t total;
	return !add_overflows(atomic_load(&in_use), size, &total) && total <= cap;
}

static void *charge(void *block)
{
	in_use += malloc_usable_size(block);
	return block;
}

void *mem_alloc_raw(size_t size)
{
	return may_allocate(size) ? charge(malloc(max_size(size, 1))) : NULL;
}

void *mem_alloc(size_t size)
{
	return may_allocate(size) ? charge(calloc(1, max_size(size, 1))) : NULL;
}

void *mem_alloc_array(size_t count, size_t size)
{
	size_t total;
	return mul_overflows(count, size, &total) ? NULL : mem_alloc(total);
}

void *mem_resize(void *block, size_t size)
{
	size_t old_size = malloc_usable_size(block);
	if (size > old_size && !may_allocate(size - old_size))
		return NULL;
	void *resized = realloc(block, max_size(size, 1));
	if (!resized)
		return NULL;
	in_use -= old_size;
	return charge(resized);
}

void *mem_copy(const void *source, size_t size)
{
	void *copy = mem_alloc_raw(size);
	return copy && size ? memcpy(copy, source, size) : copy;
}

char *mem_strdup(const char *text)
{
	return mem_copy(text, strlen(text) + 1);
}

char *mem_strndup(const char *text, size_t length)
{
	length = strnlen(text, length);
	char *copy = mem_alloc(length + 1);
	return copy ? memcpy(copy, text, length) : NULL;
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	char *text = length < 0 ? NULL : mem_alloc_raw((size_t)length + 1);
	if (!text)
		return NULL;
	va_start(arguments, format);
	vsnprintf(text, (size_t)length + 1, format, arguments);
	va_end(arguments);
	return text;
}

void mem_free(void *block)
{
	if (!block)
		return;
	in_use -= malloc_usable_size(block);
	free(block);
}

size_t mem_size_of(void *block)
{
	return malloc_usable_size(block);
}

size_t mem_in_use(void)
{
	return in_use;
}

void mem_set_cap(size_t bytes)
{
	cap = bytes;
}

uint64_t mem_fail_at(uint64_t nth)
{
	return atomic_exchange(&failure_countdown, nth);
}
