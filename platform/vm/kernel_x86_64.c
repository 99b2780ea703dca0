// Reads a kernel's image, as Linux's x86 boot protocol describes it.
#include "platform/vm/kernel.h"

#include <asm/bootparam.h>
#include <elf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "platform/vm/decompress.h"

#define SECTOR 512
#define SETUP_SIGNATURE 0x53726448
#define OLDEST_PROTOCOL 0x208
#define PVH_ENTRY_NOTE 18
#define BANNER "Linux version "
#define RELEASE_SIZE 128

static struct setup_header setup_of(const struct kernel *kernel)
{
	struct setup_header setup = {0};
	if (kernel->size >= sizeof(struct boot_params))
		memcpy(&setup, kernel->bytes + offsetof(struct boot_params, hdr), sizeof setup);
	return setup;
}

bool kernel_is_packed(const struct kernel *kernel)
{
	return setup_of(kernel).header == SETUP_SIGNATURE && setup_of(kernel).version >= OLDEST_PROTOCOL;
}

static bool holds_pvh_note(Elf *elf, const GElf_Phdr *segment)
{
	Elf_Data *notes =
		elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);
	GElf_Nhdr note;
	size_t name, content;
	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &content));)
		if (note.n_type == PVH_ENTRY_NOTE && note.n_namesz == sizeof "Xen" &&
		    memcmp((char *)notes->d_buf + name, "Xen", sizeof "Xen") == 0)
			return true;
	return false;
}

static bool has_pvh_entry(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool has_it = false;
	GElf_Phdr segment;
	for (int i = 0; elf && !has_it && gelf_getphdr(elf, i, &segment); i++)
		has_it = segment.p_type == PT_NOTE && holds_pvh_note(elf, &segment);
	elf_end(elf);
	return has_it;
}

int kernel_open(struct kernel *kernel, const char *path, struct failure *failure)
{
	*kernel = (struct kernel){path, .fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
	struct stat status;
	if (kernel->fd < 0 || fstat(kernel->fd, &status) < 0)
		return refuse(failure, "cannot read the kernel %s: %s", escaped(path).text, strerror(errno));
	void *bytes = S_ISREG(status.st_mode)
			      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, kernel->fd, 0)
			      : MAP_FAILED;
	if (bytes != MAP_FAILED) {
		kernel->bytes = bytes;
		kernel->size = (size_t)status.st_size;
	}
	if (!kernel->bytes || (!kernel_is_packed(kernel) && !has_pvh_entry(kernel->fd)))
		return refuse(failure,
			      "%s is neither a bzImage nor an uncompressed kernel built with CONFIG_PVH",
			      escaped(path).text);
	return kernel_list_module_folders(path, &kernel->module_folders) < 0 ? out_of_memory(failure) : 0;
}

void kernel_close(struct kernel *kernel)
{
	strings_free(&kernel->module_folders);
	if (kernel->bytes)
		munmap((void *)TAKE(kernel->bytes), kernel->size);
	host_close(&kernel->fd);
}

int kernel_unpack(const struct kernel *kernel, int out)
{
	struct setup_header setup = setup_of(kernel);
	struct cursor image = cursor_over(kernel->bytes, kernel->size);
	cursor_take(&image, (setup.setup_sects + (size_t)1) * SECTOR + setup.payload_offset);
	const uint8_t *payload = cursor_take(&image, setup.payload_length);
	if (!payload || setup.payload_length <= sizeof(uint32_t))
		return -ENOEXEC;
	// The build adds the uncompressed size at the end, unless the format has it there, as gzip's does.
	bool is_gzip = payload[0] == 0x1f;
	int error = decompress(cursor_over(payload, setup.payload_length - (is_gzip ? 0 : sizeof(uint32_t))),
			       out);
	return error < 0 || has_pvh_entry(out) ? error : (int)host_result(ftruncate(out, 0));
}

// Empty if it does not say.
static void read_release(const struct kernel *kernel, char release[RELEASE_SIZE])
{
	size_t at = SECTOR + (size_t)setup_of(kernel).kernel_version, length = 0;
	if (!kernel_is_packed(kernel)) {
		const uint8_t *banner = memmem(kernel->bytes, kernel->size, BANNER, strlen(BANNER));
		at = banner ? (size_t)(banner - kernel->bytes) + strlen(BANNER) : kernel->size;
	}
	for (; at < kernel->size && length < RELEASE_SIZE - 1 && !strchr(" /", kernel->bytes[at]); at++)
		release[length++] = (char)kernel->bytes[at];
	release[length] = '\0';
}

static char *find_module(const struct kernel *kernel, const char *name)
{
	static const char *const endings[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz"};
	char release[RELEASE_SIZE];
	read_release(kernel, release);
	for (char **folder = kernel->module_folders.items; *folder; folder++) {
		for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
			SCOPED_MEM char *path =
				mem_printf("%s/%s/kernel/%s%s", *folder, release, name, endings[i]);
			if (path && access(path, F_OK) == 0)
				return TAKE(path);
		}
	}
	return NULL;
}

int kernel_read_module(const struct kernel *kernel, const char *name, struct buffer *out,
		       struct failure *failure)
{
	SCOPED_MEM char *path = find_module(kernel, name);
	int error = path ? read_decompressed(path, out) : 0;
	if (error == -ENOPKG)
		return refuse(failure,
			      "cannot unpack %s: install xz-utils, zstd or gzip, as its name calls for",
			      escaped(path).text);
	return error < 0 ? refuse(failure, "cannot read %s: %s", escaped(path).text, strerror(-error)) : 0;
}
