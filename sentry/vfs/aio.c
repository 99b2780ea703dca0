#include "sentry/vfs/aio.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/byte_queue.h"
#include "sentry/mm/memory.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"
#include "sentry/vfs/hooks.h"

// Linux refuses more than this as invalid, before it looks at the limit.
#define LARGEST_REQUEST (256 * MIB / sizeof(struct io_event) / 2)
// Linux rounds a context's room up, and programs have come to rely on the slack.
#define LEAST_CAPACITY 127

struct aio_context {
	struct ref ref;
	struct list_node link; // unlinked once it is destroyed
	// The address of a page of zeros. Libraries look there for Linux's ring of results, and make the
	// syscall when they find none.
	uint64_t id;
	size_t reserved, capacity;
	size_t running;            // requests that have a place among the results, but no result yet
	struct byte_queue results; // of struct io_event
	struct wait_queue queue;
};

static size_t reserved_events;

size_t aio_reserved_events(void)
{
	return reserved_events;
}

static void context_put(struct aio_context **context)
{
	if (!*context || !ref_put(&(*context)->ref))
		return;
	byte_queue_clear(&(*context)->results);
	mem_free(*context);
}
#define SCOPED_CONTEXT __attribute__((cleanup(context_put)))

// A reference, or NULL.
static struct aio_context *context_find(struct task *task, uint64_t id)
{
	list_for_each(context, &task->mm->aio_contexts, struct aio_context, link) {
		if (context->id == id) {
			ref_get(&context->ref);
			return context;
		}
	}
	return NULL;
}

static size_t result_count(const struct aio_context *context)
{
	return context->results.length / sizeof(struct io_event);
}

long aio_create(struct task *task, unsigned events)
{
	if (events == 0 || events > LARGEST_REQUEST)
		return -EINVAL;
	if (events > AIO_MAX_EVENTS - reserved_events)
		return -EAGAIN;
	SCOPED_MEM struct aio_context *context = mem_alloc(sizeof(*context));
	if (!context)
		return -ENOMEM;
	reserved_events += events;
	struct map_request page = {
		.length = GUEST_PAGE_SIZE, .protection = PROT_READ, .flags = MAP_PRIVATE | MAP_ANONYMOUS};
	long id = memory_map(task, &page);
	if (id < 0) {
		reserved_events -= events;
		return id;
	}
	*context = (struct aio_context){
		.ref = REF_ONE,
		.id = id,
		.reserved = events,
		.capacity = max_size(2 * (size_t)events, LEAST_CAPACITY),
	};
	list_append(&task->mm->aio_contexts, &TAKE(context)->link);
	return id;
}

static void retire(struct aio_context *context)
{
	list_remove(&context->link);
	reserved_events -= context->reserved;
	wait_queue_wake(&context->queue, WAIT_ANY);
	context_put(&context);
}

int aio_destroy(struct task *task, uint64_t id)
{
	SCOPED_CONTEXT struct aio_context *context = context_find(task, id);
	if (!context)
		return -EINVAL;
	retire(context);
	// If the workload has sealed the page, it stays, and the context is gone all the same.
	memory_unmap(task, id, GUEST_PAGE_SIZE);
	return 0;
}

void aio_release_all(struct mm *mm)
{
	list_for_each_safe(context, &mm->aio_contexts, struct aio_context, link)
		retire(context);
}

// ---- Requests. Each kind gives an error if the request is refused, and else stores its result.

static int run_transfer(struct task *task, struct file *file, const struct iocb *request, long *result)
{
	int operation = request->aio_lio_opcode;
	bool writes = operation == IOCB_CMD_PWRITE || operation == IOCB_CMD_PWRITEV;
	bool is_vector = operation == IOCB_CMD_PREADV || operation == IOCB_CMD_PWRITEV;
	if (!(writes ? file_is_writable(file) : file_is_readable(file)))
		return -EBADF;
	if (request->aio_offset < 0 || inode_is_folder(file_inode(file)))
		return -EINVAL;
	SCOPED_IO struct io io = {0};
	int error = (is_vector ? io_from_user_vector : io_from_user)(&io, task, uaddr_of(request->aio_buf),
								     request->aio_nbytes);
	if (error)
		return error;
	io.is_watched = true;
	off_t offset = request->aio_offset;
	*result = (writes ? file_write : file_read)(file, &io, file->ops->positioned ? &offset : NULL,
						    (int)request->aio_rw_flags);
	// Earlier requests of the same call have taken effect, so it cannot be restarted.
	if (*result <= -ERESTARTSYS)
		*result = -EINTR;
	return *result == -EOPNOTSUPP ? -EOPNOTSUPP : 0;
}

static int run_sync(struct file *file, const struct iocb *request, long *result)
{
	if (request->aio_buf || request->aio_offset || request->aio_nbytes || request->aio_rw_flags ||
	    !file->ops->sync)
		return -EINVAL;
	*result = file_sync(file, request->aio_lio_opcode == IOCB_CMD_FDSYNC);
	return 0;
}

static int run_request(struct task *task, struct file *file, const struct iocb *request, long *result)
{
	switch (request->aio_lio_opcode) {
	case IOCB_CMD_PREAD:
	case IOCB_CMD_PWRITE:
	case IOCB_CMD_PREADV:
	case IOCB_CMD_PWRITEV:
		return run_transfer(task, file, request, result);
	case IOCB_CMD_FSYNC:
	case IOCB_CMD_FDSYNC:
		return run_sync(file, request, result);
	default:
		return -EINVAL;
	}
}

static int submit_one(struct task *task, struct aio_context *context, struct uaddr address)
{
	struct iocb request;
	if (copy_from_user(task, &request, address, sizeof(request)))
		return -EFAULT;
	if (request.aio_reserved2 || (int64_t)request.aio_nbytes < 0)
		return -EINVAL;
	if (result_count(context) + context->running >= context->capacity)
		return -EAGAIN;
	bool notifies = request.aio_flags & IOCB_FLAG_RESFD;
	SCOPED_FILE struct file *file = fd_get(task, (int)request.aio_fildes);
	SCOPED_FILE struct file *counter = notifies ? fd_get(task, (int)request.aio_resfd) : NULL;
	if (!file || (notifies && !counter))
		return -EBADF;
	if (counter && !file_is_eventfd(counter))
		return -EINVAL;

	long result = 0;
	context->running++;
	int error = run_request(task, file, &request, &result);
	context->running--;
	struct io_event event = {.data = request.aio_data, .obj = address.value, .res = result};
	if (!error)
		error = byte_queue_add(&context->results, &event, sizeof(event));
	if (error)
		return error;
	wait_queue_wake(&context->queue, WAIT_ANY);
	if (counter)
		eventfd_count_one(counter);
	return 0;
}

long aio_submit(struct task *task, uint64_t id, struct uaddr requests, long count)
{
	SCOPED_CONTEXT struct aio_context *context = context_find(task, id);
	if (!context || count < 0)
		return -EINVAL;
	count = min_i64(count, (long)context->capacity);
	for (long taken = 0; taken < count; taken++) {
		struct uaddr request;
		int error = copy_from_user(task, &request, uaddr_add(requests, taken * sizeof(request)),
					   sizeof(request));
		if (!error)
			error = submit_one(task, context, request);
		if (error)
			return taken ? taken : error;
		fiber_yield();
	}
	return count;
}

long aio_collect(struct task *task, const struct aio_collection *collection)
{
	SCOPED_CONTEXT struct aio_context *context = context_find(task, collection->id);
	if (!context || collection->least < 0 || collection->least > collection->most)
		return -EINVAL;
	int ending = 0;
	while (!ending && result_count(context) < (size_t)collection->least) {
		ending = wait_on(task, &context->queue, WAIT_ANY, collection->deadline);
		if (!list_is_linked(&context->link))
			return -EINVAL;
	}
	size_t count = min_size(result_count(context), collection->most);
	if (count == 0)
		return ending == -ERESTARTSYS ? -ERESTARTNOHAND : 0;
	size_t size = count * sizeof(struct io_event);
	if (copy_to_user(task, collection->events, byte_queue_front(&context->results), size))
		return -EFAULT;
	byte_queue_drop(&context->results, size);
	return (long)count;
}
