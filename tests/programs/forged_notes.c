// Leaves notes about descriptors that no honest stub would, as a workload that writes its mailbox can. Prints
// how many rounds found the answers open.
#include <asm/hwcap2.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/stub/mailbox.h"

#define ROUNDS 2000

static uint64_t any_number(void)
{
	static const uint64_t odd[] = {63,        64,         1000,           1 << 20,
				       INT32_MAX, UINT32_MAX, 3ULL << 32 | 3, UINT64_MAX};
	return random() % 4 ? (uint64_t)random() % 8 : odd[random() % 8];
}

static void forge(struct answers *answers)
{
	static const uint64_t calls[] = {SYS_close, SYS_fcntl, SYS_fcntl, SYS_read, SYS_pread64};
	answers->open_fds = answers->folder_fds = UINT64_MAX;
	for (size_t i = 0; i < MAX_ANSWER_NOTES; i++)
		answers->notes[i] = (struct answer_note){calls[random() % 5], any_number(),
							 .copy = {(uint32_t)any_number(), 1}};
	answers->state = ANSWERS_OPEN | (uint32_t)(random() % (2 * MAX_ANSWER_NOTES));
}

int main(void)
{
	if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
		return 77;
	struct mailbox *mailbox;
	__asm__ volatile("rdgsbase %0" : "=r"(mailbox));
	int forged = 0;
	for (int round = 0; round < ROUNDS; round++) {
		if (open("/usr/lib", O_RDONLY) != 3 ||
		    open(round % 2 ? "/usr/bin" : "/usr/bin/env", O_RDONLY) != 4)
			return 1;
		forged += (mailbox->answers.state & ANSWERS_OPEN) != 0;
		forge(&mailbox->answers);
		if (syscall(SYS_close_range, 3, ~0U, 0) != 0)
			return 2;
	}
	printf("%d\n", forged);
	return 0;
}
