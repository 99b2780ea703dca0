// Uses a little of each part of the Sentry that a shell does not, in the current folder. It takes no notice
// of errors and never blocks, so that any allocation may fail under it.
#include <fcntl.h>
#include <glob.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PAGE 4096

static char bytes[PAGE];

static void ignore(long result)
{
}

static void pass_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof fd)];
	} control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
	memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, 1},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof control};
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static void use_sockets(int events)
{
	struct sockaddr_in name = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}, {0}};
	for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
		int server = socket(AF_INET, type | SOCK_NONBLOCK, 0);
		int client = socket(AF_INET, type | SOCK_NONBLOCK, 0);
		ignore(bind(server, (struct sockaddr *)&name, sizeof name));
		listen(server, 1);
		epoll_ctl(events, EPOLL_CTL_ADD, server, &(struct epoll_event){.events = EPOLLIN});
		ignore(connect(client, (struct sockaddr *)&name, sizeof name));
		send(client, bytes, sizeof bytes, MSG_NOSIGNAL);
		accept(server, NULL, NULL);
		int pair[2] = {-1, -1};
		socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair);
		pass_descriptor(pair[0], pair[1]);
	}
}

static void use_ipc(void)
{
	int memory = shmget(IPC_PRIVATE, PAGE, 0600), queue = msgget(IPC_PRIVATE, 0600);
	int semaphores = semget(IPC_PRIVATE, 1, 0600);
	shmat(memory, NULL, 0);
	msgsnd(queue, (long[]){1, 0}, sizeof(long), IPC_NOWAIT);
	semop(semaphores, &(struct sembuf){0, 1, SEM_UNDO}, 1);
	shmctl(memory, IPC_RMID, NULL);
	msgctl(queue, IPC_RMID, NULL);
	semctl(semaphores, 0, IPC_RMID);
	mq_send(mq_open("/queue", O_RDWR | O_CREAT | O_NONBLOCK, 0600, NULL), bytes, 1, 0);
	mq_unlink("/queue");
}

static void map_and_lock(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	char *page = ftruncate(fd, PAGE) ? MAP_FAILED : mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);
	if (page != MAP_FAILED && ++*page)
		msync(page, PAGE, MS_SYNC);
	fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1});
	fsetxattr(fd, "user.name", "value", 5, 0);
	unlink(path);
}

// In the order of their listing, so that they are read ahead.
static void scan_files(void)
{
	glob_t found = {0};
	glob("tree/*/*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY);
		ignore(read(fd, bytes, sizeof bytes));
		close(fd);
	}
	globfree(&found);
}

static void use_timers(void)
{
	struct itimerspec later = {.it_value.tv_sec = 100};
	timer_t timer;
	if (timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer) == 0)
		timer_settime(timer, 0, &later, NULL);
	timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0, &later, NULL);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void take_signal(int signal)
{
}

int main(void)
{
	int events = epoll_create1(0);
	use_sockets(events);
	use_ipc();
	scan_files();
	inotify_add_watch(inotify_init1(0), ".", IN_ALL_EVENTS);
	map_and_lock("mapped");
	map_and_lock("/tmp/mapped");
	use_timers();
	ignore(write(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK), "line\n", 5));
	signal(SIGRTMIN, take_signal);
	sigqueue(getpid(), SIGRTMIN, (union sigval){0});
	pthread_t thread;
	if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
		pthread_join(thread, NULL);
	poll(&(struct pollfd){events, POLLOUT, 0}, 1, 1);
	return 0;
}
