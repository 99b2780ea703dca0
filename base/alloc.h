// The one allocator. It counts what a process holds, refuses to pass a cap, and can be told to fail.
// Safe from any thread. Memory from here goes back through mem_free alone.
#pragma once

#include "base/macros.h"

// Zeroed; NULL on failure.
MUST_CHECK void *mem_alloc(size_t size);
MUST_CHECK void *mem_alloc_array(size_t count, size_t size);
// Not zeroed: for bulk data that is written before it is read.
MUST_CHECK void *mem_alloc_raw(size_t size);
// Added bytes are not zeroed. On failure the old block stays valid.
MUST_CHECK void *mem_resize(void *block, size_t size);
MUST_CHECK void *mem_copy(const void *source, size_t size);
MUST_CHECK char *mem_strdup(const char *text);
MUST_CHECK char *mem_strndup(const char *text, size_t length);
MUST_CHECK PRINTF_LIKE(1, 2) char *mem_printf(const char *format, ...);
void mem_free(void *block);
// At least what was asked for; 0 for NULL.
size_t mem_size_of(void *block);

size_t mem_in_use(void);
void mem_set_cap(size_t bytes);
// Makes the nth allocation from now fail, counting from 1; 0 cancels that. Gives what was left of the last
// count.
uint64_t mem_fail_at(uint64_t nth);

static inline void mem_release(void *variable)
{
	mem_free(*(void **)variable);
}
#define SCOPED_MEM __attribute__((cleanup(mem_release)))

// Moves a pointer out of a scoped variable.
#define TAKE(variable) \
	({ \
		__auto_type taken_ = (variable); \
		(variable) = NULL; \
		taken_; \
	})
