#include "base/sparse_copy.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/host.h"

static int copy_range(int from, int to, off_t start, off_t end, bool may_shrink)
{
	if (lseek(to, start, SEEK_SET) < 0)
		return host_error();
	while (start < end) {
		size_t size = (size_t)(end - start);
		// The first shares blocks where it can, but works only within one kind of file system.
		long copied = host_result(copy_file_range(from, &start, to, NULL, size, 0));
		if (copied < 0 && copied != -ENOSPC && copied != -EDQUOT)
			copied = host_result(sendfile(to, from, &start, size));
		if (copied < 0)
			return (int)copied;
		if (copied == 0)
			return may_shrink ? 0 : -EIO;
	}
	return 0;
}

int sparse_copy(int from, int to, off_t size, bool may_shrink)
{
	for (off_t end = 0; end < size;) {
		off_t start = host_result(lseek(from, end, SEEK_DATA));
		if (start == -ENXIO)
			break;
		end = start < 0 ? start : host_result(lseek(from, start, SEEK_HOLE));
		int error = end < 0 ? (int)end : copy_range(from, to, start, min_i64(end, size), may_shrink);
		if (error)
			return error;
	}
	return (int)host_result(ftruncate(to, size));
}
