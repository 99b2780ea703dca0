// Bulk data, as the cost of a MiB, and file creation, as the cost of a file. Works in the current folder.
#include <fcntl.h>
#include <netdb.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/programs/common.h"

enum {
	MIBS = 256,
	FILES = 2000,
	CONNECTIONS = 1000,
	UPLOAD_MIBS = 32
};

static char buffer[1 << 16];

static void send_all(int fd, size_t mibs)
{
	for (size_t left = mibs << 20; left;) {
		ssize_t sent = write(fd, buffer, left < sizeof buffer ? left : sizeof buffer);
		MUST(sent > 0);
		left -= (size_t)sent;
	}
}

static void receive_all(int fd, size_t mibs)
{
	size_t total = 0;
	for (ssize_t got; (got = read(fd, buffer, sizeof buffer)) > 0;)
		total += (size_t)got;
	MUST(total == mibs << 20);
}

static double load_file(long unused)
{
	double start = now();
	int fd = open("bulk", O_CREAT | O_EXCL | O_RDWR, 0600);
	send_all(fd, MIBS);
	MUST(lseek(fd, 0, SEEK_SET) == 0);
	receive_all(fd, MIBS);
	MUST(close(fd) == 0 && unlink("bulk") == 0);
	return (now() - start) / MIBS;
}

static double stream(const int ends[2])
{
	double start = now();
	if (fork() == 0) {
		send_all(ends[1], MIBS);
		_exit(0);
	}
	close(ends[1]);
	receive_all(ends[0], MIBS);
	MUST(wait(NULL) > 0);
	return (now() - start) / MIBS;
}

static double load_pipe(long unused)
{
	int ends[2];
	MUST(pipe(ends) == 0);
	return stream(ends);
}

static double load_loopback(long unused)
{
	int ends[2];
	tcp_pair(ends);
	return stream(ends);
}

// To the harness's server, whose name is in $SERVER.
static int dial(long port)
{
	static struct addrinfo *found;
	if (!found)
		MUST(getaddrinfo(getenv("SERVER"), NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) ==
		     0);
	((struct sockaddr_in *)found->ai_addr)->sin_port = htons((uint16_t)port);
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connect(fd, found->ai_addr, found->ai_addrlen) == 0);
	return fd;
}

static double load_egress(long port)
{
	int fd = dial(port);
	double start = now();
	MUST(dprintf(fd, "%d\n", MIBS) > 0);
	receive_all(fd, MIBS);
	return (now() - start) / MIBS;
}

static double load_upload(long port)
{
	int fd = dial(port);
	double start = now();
	MUST(dprintf(fd, "0\n") > 0);
	send_all(fd, UPLOAD_MIBS);
	MUST(shutdown(fd, SHUT_WR) == 0);
	receive_all(fd, 0);
	return (now() - start) / UPLOAD_MIBS;
}

// All are open before any is used. The cost is that of one, with its MiB.
static double load_connections(long port)
{
	static int fds[CONNECTIONS];
	double start = now();
	for (int i = 0; i < CONNECTIONS; i++)
		fds[i] = dial(port);
	for (int i = 0; i < CONNECTIONS; i++) {
		MUST(dprintf(fds[i], "1\n") > 0);
		receive_all(fds[i], 1);
	}
	return (now() - start) / CONNECTIONS;
}

static double load_create(long unused)
{
	double start = now();
	for (int i = 0; i < FILES; i++) {
		char name[32];
		snprintf(name, sizeof name, "file%d", i);
		int fd = open(name, O_CREAT | O_EXCL | O_WRONLY, 0600);
		MUST(write(fd, buffer, 1024) == 1024 && close(fd) == 0);
	}
	return (now() - start) / FILES;
}

int main(int argc, char **argv)
{
	static const struct load loads[] = {
		{"file", load_file},     {"pipe", load_pipe},     {"loopback", load_loopback},
		{"egress", load_egress}, {"upload", load_upload}, {"connections", load_connections},
		{"create", load_create},
	};
	return run_load(loads, sizeof loads / sizeof loads[0], argc, argv);
}
