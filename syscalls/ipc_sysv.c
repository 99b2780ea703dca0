// Handlers for System V shared memory, semaphores and message queues.
#include "sentry/ipc/limits.h"
#include "sentry/ipc/msg.h"
#include "sentry/ipc/sem.h"
#include "sentry/ipc/shm.h"
#include "sentry/time/user_time.h"
#include "syscalls/syscall.h"

long sys_shmget(struct task *task, const struct syscall_args *args)
{
	return shm_get(task, arg_int(args, 0), arg_ulong(args, 1), arg_int(args, 2));
}

long sys_shmat(struct task *task, const struct syscall_args *args)
{
	return shm_attach(task, arg_int(args, 0), arg_ulong(args, 1), arg_int(args, 2));
}

long sys_shmdt(struct task *task, const struct syscall_args *args)
{
	return shm_detach(task, arg_ulong(args, 0));
}

long sys_shmctl(struct task *task, const struct syscall_args *args)
{
	return shm_control(task, arg_int(args, 0), arg_int(args, 1), arg_address(args, 2));
}

long sys_semget(struct task *task, const struct syscall_args *args)
{
	return sem_get(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2));
}

static long operate(struct task *task, const struct syscall_args *args, struct uaddr timeout)
{
	struct sembuf operations[IPC_SEMOPM];
	size_t count = arg_uint(args, 2);
	if (count > ARRAY_SIZE(operations))
		return -E2BIG;
	if (count == 0)
		return -EINVAL;
	nanos deadline = NEVER;
	int error = copy_from_user(task, operations, arg_address(args, 1), count * sizeof(operations[0]));
	if (!error)
		error = deadline_from_user_timeout(task, timeout, &deadline);
	return error ? error : sem_operate(task, arg_int(args, 0), operations, count, deadline);
}

long sys_semop(struct task *task, const struct syscall_args *args)
{
	return operate(task, args, uaddr_of(0));
}

long sys_semtimedop(struct task *task, const struct syscall_args *args)
{
	return operate(task, args, arg_address(args, 3));
}

long sys_semctl(struct task *task, const struct syscall_args *args)
{
	return sem_control(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2), arg_ulong(args, 3));
}

long sys_msgget(struct task *task, const struct syscall_args *args)
{
	return msg_get(task, arg_int(args, 0), arg_int(args, 1));
}

long sys_msgsnd(struct task *task, const struct syscall_args *args)
{
	struct msg_buffer buffer = {arg_address(args, 1), arg_ulong(args, 2)};
	return msg_send(task, arg_int(args, 0), buffer, arg_int(args, 3));
}

long sys_msgrcv(struct task *task, const struct syscall_args *args)
{
	struct msg_buffer buffer = {arg_address(args, 1), arg_ulong(args, 2)};
	return msg_receive(task, arg_int(args, 0), buffer, arg_long(args, 3), arg_int(args, 4));
}

long sys_msgctl(struct task *task, const struct syscall_args *args)
{
	return msg_control(task, arg_int(args, 0), arg_int(args, 1), arg_address(args, 2));
}
