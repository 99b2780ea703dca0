// Stands in for libFuzzer in `make test`: runs a fuzzer once on each file named, so that its findings stay
// tests.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/log.h"
#include "tests/fuzz/fuzz.h"

static void replay(const char *path)
{
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		panic("cannot open %s", path);
	// Of the exact size, so that the sanitizer sees a read past the end.
	size_t size = (size_t)status.st_size;
	uint8_t *data = malloc(size);
	if (!data || host_read_all(fd, data, size))
		panic("cannot read %s", path);
	LLVMFuzzerTestOneInput(data, size);
	free(data);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		replay(argv[i]);
	return 0;
}
