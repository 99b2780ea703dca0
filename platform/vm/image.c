#include "platform/vm/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/escape.h"
#include "base/host.h"
#include "platform/vm/cache.h"
#include "platform/vm/decompress.h"
#include "platform/vm/kernel.h"

#define CPIO_ALIGNMENT 4

static const char *const modules[GUEST_MODULE_COUNT] = {"drivers/virtio/virtio_ring", "drivers/virtio/virtio",
							"drivers/virtio/virtio_mmio",
							"drivers/char/virtio_console"};

struct sources {
	struct kernel kernel;
	char *init;
	struct failure *failure;
};

static void pad(struct buffer *archive)
{
	buffer_add(archive, (char[CPIO_ALIGNMENT]){0},
		   align_up(archive->length, CPIO_ALIGNMENT) - archive->length);
}

// In the "newc" form of cpio, owned by root.
static void add_entry(struct buffer *archive, const char *name, unsigned mode, const struct buffer *content)
{
	buffer_printf(archive, "070701%08zX%08X%08X%08X%08X%08X%08zX%032X%08zX%08X", archive->length, mode, 0,
		      0, 1, 0, content->length, 0, strlen(name) + 1, 0);
	buffer_add(archive, name, strlen(name) + 1);
	pad(archive);
	buffer_add(archive, buffer_text(content), content->length);
	pad(archive);
}

static int add_program(struct buffer *archive, const char *name, const char *path, struct failure *failure)
{
	SCOPED_BUFFER struct buffer content = {0};
	int error = read_decompressed(path, &content);
	if (error < 0)
		return refuse(failure, "cannot read %s: %s", escaped(path).text, strerror(-error));
	add_entry(archive, name, S_IFREG | 0755, &content);
	return 0;
}

static int add_module(struct buffer *archive, const struct sources *sources, size_t index)
{
	SCOPED_BUFFER struct buffer content = {0};
	char name[32];
	snprintf(name, sizeof name, GUEST_MODULE_FORMAT, index);
	int error = kernel_read_module(&sources->kernel, modules[index], &content, sources->failure);
	if (error == 0 && content.length)
		add_entry(archive, name, S_IFREG | 0600, &content);
	return error;
}

static int write_initramfs(void *context, int out)
{
	const struct sources *sources = context;
	SCOPED_BUFFER struct buffer archive = {0};
	int error = add_program(&archive, GUEST_INIT, sources->init, sources->failure);
	for (size_t i = 0; error == 0 && i < GUEST_MODULE_COUNT; i++)
		error = add_module(&archive, sources, i);
	add_entry(&archive, "TRAILER!!!", 0, &(struct buffer){0});
	return error < 0        ? error
	       : archive.failed ? -ENOMEM
				: host_write_all(out, archive.data, archive.length);
}

static int write_kernel(void *context, int out)
{
	return kernel_unpack(&((const struct sources *)context)->kernel, out);
}

static int open_initramfs(int cache, struct sources *sources)
{
	SCOPED_STRINGS struct strings paths = {0};
	if (strings_add(&paths, sources->kernel.path) < 0 || strings_add(&paths, sources->init) < 0 ||
	    kernel_list_module_folders(sources->kernel.path, &paths) < 0)
		return out_of_memory(sources->failure);
	failure_set(sources->failure, "%s", "");
	int fd = cache_get(cache, "initramfs", (const char *const *)paths.items, write_initramfs, sources);
	if (fd < 0 && !sources->failure->text[0])
		failure_set(sources->failure, "cannot make the initramfs: %s", strerror(-fd));
	return fd;
}

// A packed kernel boots too, only slower.
static int open_both(struct guest_image *image, struct sources *sources, const char *folder)
{
	const char *path = sources->kernel.path;
	SCOPED_FD int cache = cache_open(folder);
	image->initramfs = open_initramfs(cache, sources);
	if (image->initramfs < 0)
		return image->initramfs;
	if (kernel_is_packed(&sources->kernel))
		image->kernel =
			cache_get(cache, "kernel", (const char *[]){path, NULL}, write_kernel, sources);
	if (image->kernel >= 0 && lseek(image->kernel, 0, SEEK_END) == 0)
		host_close(&image->kernel);
	if (image->kernel < 0)
		image->kernel = take_fd(&sources->kernel.fd);
	return 0;
}

int guest_image_open(struct guest_image *image, const char *kernel, const char *programs, const char *cache,
		     struct failure *failure)
{
	*image = (struct guest_image){-1, -1};
	SCOPED_MEM char *init = mem_printf("%s/" GUEST_INIT, programs);
	if (!init)
		return out_of_memory(failure);
	struct sources sources = {.init = init, .failure = failure};
	int error = kernel_open(&sources.kernel, kernel, failure);
	if (error == 0)
		error = open_both(image, &sources, cache);
	kernel_close(&sources.kernel);
	return error;
}

void guest_image_close(struct guest_image *image)
{
	host_close(&image->kernel);
	host_close(&image->initramfs);
}
