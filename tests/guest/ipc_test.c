// System V shared memory, semaphores and message queues, and POSIX message queues.
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define PAGE 4096L

struct message {
	long type;
	char text[8];
};

static void keys_name_objects_and_stale_ids_do_not(void **state)
{
	key_t key = 0x53520000 ^ getpid();
	assert_fails(shmget(key, PAGE, 0), ENOENT);
	int id = shmget(key, PAGE, IPC_CREAT | IPC_EXCL | 0600);
	assert_int_equal(shmget(key, 0, 0), id);
	assert_fails(shmget(key, PAGE, IPC_CREAT | IPC_EXCL), EEXIST);
	assert_fails(shmget(key, 2 * PAGE, 0), EINVAL);
	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
	int next = shmget(key, PAGE, IPC_CREAT | 0600);
	assert_fails(shmat(id, NULL, 0), EINVAL);
	assert_int_equal(shmctl(next, IPC_RMID, NULL), 0);
}

static long attachments(int id)
{
	struct shmid_ds status;
	return shmctl(id, IPC_STAT, &status) == 0 ? (long)status.shm_nattch : -errno;
}

static void segment_lasts_until_its_last_detach(void **state)
{
	int id = shmget(IPC_PRIVATE, 3 * PAGE, 0600);
	char *writable = shmat(id, NULL, 0);
	char *readable = shmat(id, NULL, SHM_RDONLY);
	assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
	pid_t child = fork_child();
	if (child == 0) {
		*writable = 'c';
		_exit((int)attachments(id));
	}
	assert_int_equal(outcome_of(child), 4);
	assert_int_equal(*readable, 'c');
	assert_fails(mprotect(readable, PAGE, PROT_WRITE), EACCES);
	assert_fails(shmat(id, readable, 0), EINVAL);
	assert_fails(shmdt(writable + PAGE), EINVAL);

	assert_int_equal(munmap(writable + PAGE, PAGE), 0);
	assert_int_equal(shmdt(writable), 0);
	assert_int_equal(attachments(id), 1);
	assert_int_equal(shmdt(readable), 0);
	assert_int_equal(attachments(id), -EINVAL);
}

static pid_t start_operation(int id, struct sembuf operation)
{
	pid_t child = fork_child();
	if (child == 0)
		_exit(semop(id, &operation, 1) == 0 ? 0 : errno);
	return child;
}

static void semaphore_operations_are_all_or_nothing(void **state)
{
	int id = semget(IPC_PRIVATE, 2, 0600);
	struct sembuf both[] = {{0, 1, 0}, {1, -1, IPC_NOWAIT}};
	assert_fails(semop(id, both, 2), EAGAIN);
	assert_int_equal(semctl(id, 0, GETVAL), 0);
	assert_int_equal(semctl(id, 0, SETALL, (unsigned short[]){32767, 1}), 0);
	assert_fails(semop(id, both, 2), ERANGE);
	assert_fails(semop(id, &(struct sembuf){2, 1, 0}, 1), EFBIG);
	assert_fails(semtimedop(id, &(struct sembuf){1, 0, 0}, 1, &(struct timespec){0, 1000}), EAGAIN);

	pid_t child = start_operation(id, (struct sembuf){1, -2, 0});
	await_sleep(child);
	assert_int_equal(semctl(id, 1, GETNCNT), 1);
	assert_int_equal(semctl(id, 0, IPC_RMID), 0);
	assert_int_equal(outcome_of(child), EIDRM);
}

static void passing_zero_is_seen_and_an_exit_is_undone(void **state)
{
	int id = semget(IPC_PRIVATE, 1, 0600);
	assert_int_equal(semctl(id, 0, SETVAL, 1), 0);
	pid_t watcher = start_operation(id, (struct sembuf){0, 0, 0});
	await_sleep(watcher);
	assert_int_equal(semctl(id, 0, GETZCNT), 1);
	assert_int_equal(outcome_of(start_operation(id, (struct sembuf){0, -1, SEM_UNDO})), 0);
	assert_int_equal(semctl(id, 0, GETVAL), 1);
	assert_int_equal(outcome_of(watcher), 0);
	assert_int_equal(semctl(id, 0, IPC_RMID), 0);
}

static long receive_type(int id, long type, int flags)
{
	struct message message;
	return msgrcv(id, &message, sizeof(message.text), type, flags) < 0 ? -errno : message.type;
}

static void messages_are_selected_by_type(void **state)
{
	int id = msgget(IPC_PRIVATE, 0600);
	static const long types[] = {3, 2, 1, 4};
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(msgsnd(id, &(struct message){types[i], "text"}, 5, 0), 0);
	struct message message;
	assert_fails(msgsnd(id, &(struct message){0, ""}, 1, 0), EINVAL);
	assert_fails(msgrcv(id, &message, 2, 0, 0), E2BIG);
	assert_int_equal(receive_type(id, 9, IPC_NOWAIT), -ENOMSG);
	assert_int_equal(receive_type(id, -2, 0), 1);
	assert_int_equal(receive_type(id, 3, MSG_EXCEPT), 2);
	assert_int_equal(receive_type(id, 4, 0), 4);
	assert_int_equal(msgrcv(id, &message, 2, 0, MSG_NOERROR), 2);
	assert_memory_equal(message.text, "te", 2);
	assert_int_equal(msgctl(id, IPC_RMID, NULL), 0);
}

static void full_queue_holds_its_sender(void **state)
{
	int id = msgget(IPC_PRIVATE, 0600);
	struct message message = {1, "text"};
	struct msqid_ds status;
	assert_int_equal(msgctl(id, IPC_STAT, &status), 0);
	status.msg_qbytes = 1;
	assert_int_equal(msgctl(id, IPC_SET, &status), 0);
	assert_int_equal(msgsnd(id, &message, 0, 0), 0);
	assert_fails(msgsnd(id, &message, 0, IPC_NOWAIT), EAGAIN);
	pid_t child = fork_child();
	if (child == 0)
		_exit(msgsnd(id, &message, 0, 0) == 0 ? (int)-receive_type(id, 2, 0) : 1);
	await_sleep(child);
	assert_int_equal(receive_type(id, 0, 0), 1);
	assert_int_equal(receive_type(id, 0, 0), 1);
	await_sleep(child);
	assert_int_equal(msgctl(id, IPC_RMID, NULL), 0);
	assert_int_equal(outcome_of(child), EIDRM);
}

static mqd_t unnamed_queue(void)
{
	char name[32];
	snprintf(name, sizeof(name), "/ipc_test.%d", getpid());
	struct mq_attr shape = {.mq_maxmsg = 3, .mq_msgsize = 4};
	mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &shape);
	assert_true(queue >= 0);
	assert_fails(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &shape), EEXIST);
	assert_int_equal(mq_unlink(name), 0);
	assert_fails(mq_open(name, O_RDWR), ENOENT);
	return queue;
}

static short readiness(mqd_t queue)
{
	struct pollfd entry = {queue, POLLIN | POLLOUT, 0};
	poll(&entry, 1, 0);
	return entry.revents;
}

static void posix_messages_come_by_priority_and_then_in_order(void **state)
{
	mqd_t queue = unnamed_queue();
	char text[4];
	assert_int_equal(readiness(queue), POLLOUT);
	assert_fails(mq_timedreceive(queue, text, 4, NULL, &(struct timespec){0}), ETIMEDOUT);
	assert_fails(mq_send(queue, "large", 5, 0), EMSGSIZE);
	assert_int_equal(mq_send(queue, "b", 1, 1) | mq_send(queue, "c", 1, 1) | mq_send(queue, "a", 1, 2),
			 0);
	assert_int_equal(readiness(queue), POLLIN);
	assert_int_equal(mq_setattr(queue, &(struct mq_attr){.mq_flags = O_NONBLOCK}, NULL), 0);
	assert_fails(mq_send(queue, "d", 1, 0), EAGAIN);
	for (int letter = 'a'; letter <= 'c'; letter++) {
		assert_int_equal(mq_receive(queue, text, sizeof(text), NULL), 1);
		assert_int_equal(text[0], letter);
	}
}

static void post(union sigval semaphore)
{
	sem_post(semaphore.sival_ptr);
}

static void first_message_is_announced_once(void **state)
{
	mqd_t queue = unnamed_queue();
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value = {7}};
	assert_int_equal(mq_notify(queue, &event), 0);
	assert_fails(mq_notify(queue, &event), EBUSY);
	assert_int_equal(mq_send(queue, "x", 1, 0), 0);
	siginfo_t info;
	assert_int_equal(sigwaitinfo(&signals, &info), SIGUSR1);
	assert_int_equal(info.si_code, SI_MESGQ);
	assert_int_equal(info.si_int, 7);

	static sem_t called;
	char text[4];
	sem_init(&called, 0, 0);
	event = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &called};
	event.sigev_notify_function = post;
	assert_int_equal(mq_receive(queue, text, sizeof(text), NULL), 1);
	assert_int_equal(mq_notify(queue, &event), 0);
	assert_int_equal(mq_send(queue, "y", 1, 0), 0);
	assert_int_equal(sem_wait(&called), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_name_objects_and_stale_ids_do_not),
		cmocka_unit_test(segment_lasts_until_its_last_detach),
		cmocka_unit_test(semaphore_operations_are_all_or_nothing),
		cmocka_unit_test(passing_zero_is_seen_and_an_exit_is_undone),
		cmocka_unit_test(messages_are_selected_by_type),
		cmocka_unit_test(full_queue_holds_its_sender),
		cmocka_unit_test(posix_messages_come_by_priority_and_then_in_order),
		cmocka_unit_test(first_message_is_announced_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
