// execve: ELF files made by hand, scripts, limits on arguments, and what the new program is given.
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/guest/expect.h"
#include "tests/guest/tiny_program.h"

// A child whose execve failed exits with this plus the errno.
#define FAILED 100

static char *const no_words[] = {NULL};

static struct tiny_program with_interpreter(const char *path)
{
	struct tiny_program program = tiny_program(ET_DYN);
	program.segments[1] = (Elf64_Phdr){PT_INTERP, .p_offset = offsetof(struct tiny_program, interpreter),
					   .p_filesz = sizeof(program.interpreter)};
	snprintf(program.interpreter, sizeof(program.interpreter), "%s", path);
	return program;
}

static void write_program(const char *path, const void *bytes, size_t size)
{
	unlink(path);
	int fd = open(path, O_WRONLY | O_CREAT, 0755);
	assert_int_equal(write(fd, bytes, size), size);
	close(fd);
}

static void write_script(const char *path, const char *text)
{
	write_program(path, text, strlen(text));
}

static int run_at(int fd, const char *path, char *const *words, int flags)
{
	pid_t child = fork_child();
	if (child == 0) {
		syscall(SYS_execveat, fd, path, words, no_words, flags);
		_exit(FAILED + errno);
	}
	return outcome_of(child);
}

static int run(const char *path)
{
	return run_at(AT_FDCWD, path, (char *[]){"name", "last", NULL}, 0);
}

static int run_image(struct tiny_program program)
{
	write_program("image", &program, sizeof(program));
	return run("image");
}

static void fixed_relocatable_and_interpreted_programs_run(void **state)
{
	assert_int_equal(run_image(tiny_program(ET_EXEC)), TINY_STATUS);
	assert_int_equal(run_image(tiny_program(ET_DYN)), TINY_STATUS);
	assert_int_equal(rename("image", "loader"), 0);
	struct tiny_program program = with_interpreter("loader");
	memset(program.code, 0, sizeof(program.code));
	assert_int_equal(run_image(program), TINY_STATUS);
}

static void section_headers_do_not_matter(void **state)
{
	struct tiny_program program = tiny_program(ET_EXEC);
	program.header.e_shoff = UINT64_MAX;
	program.header.e_shnum = UINT16_MAX;
	assert_int_equal(run_image(program), TINY_STATUS);
}

static void malformed_headers_give_enoexec(void **state)
{
	struct tiny_program broken[7];
	for (size_t i = 0; i < 7; i++)
		broken[i] = with_interpreter("/bin/sh");
	broken[0].header.e_ident[1] = 'X';
	broken[1].header.e_type = ET_REL;
	broken[2].header.e_machine = EM_AARCH64;
	broken[3].header.e_phentsize = 1;
	broken[4].header.e_phnum = UINT16_MAX;
	broken[5].segments[1].p_filesz = PATH_MAX + 1;
	memset(broken[6].interpreter, 'x', sizeof(broken[6].interpreter));
	for (size_t i = 0; i < 7; i++)
		assert_int_equal(run_image(broken[i]), FAILED + ENOEXEC);
	write_script("empty", "");
	assert_int_equal(run("empty"), FAILED + ENOEXEC);
}

// Linux finds these out only after it has given up the old program, and so has to kill the process.
static void malformed_segments_never_run(void **state)
{
	struct tiny_program broken[5];
	for (size_t i = 0; i < 5; i++)
		broken[i] = tiny_program(ET_EXEC);
	broken[0].segments[0].p_memsz = 1;
	broken[1].segments[0].p_memsz = UINT64_MAX;
	broken[2].segments[0].p_vaddr = 0x7ffffffff000;
	broken[3].segments[0].p_offset = 1;
	broken[4].segments[0].p_offset = 1 << 20;
	for (size_t i = 0; i < 5; i++) {
		int outcome = run_image(broken[i]);
		assert_true(outcome == FAILED + ENOEXEC || outcome < 0);
	}
}

static void bad_interpreters_are_told_apart(void **state)
{
	char junk[128] = "junk";
	write_program("junk", junk, sizeof(junk));
	assert_int_equal(run_image(with_interpreter("missing")), FAILED + ENOENT);
	assert_int_equal(run_image(with_interpreter("junk")), FAILED + ELIBBAD);
	assert_int_equal(run_image(with_interpreter(".")), FAILED + EACCES);
}

static void script_gets_one_argument_and_its_own_path(void **state)
{
	write_script("inner", "#!/bin/sh\ntest \"$0|$1|$2|$3|$#\" = 'inner|two  words|outer|last|3'\n");
	write_script("outer", "#! \tinner two  words \t\n");
	assert_int_equal(run("outer"), 0);
	write_script("unended", "#!/bin/true");
	assert_int_equal(run("unended"), 0);
}

static void bad_scripts_are_refused(void **state)
{
	char cut_short[400] = "#!";
	memset(cut_short + 2, '/', sizeof(cut_short) - 3);
	write_script("script", cut_short);
	assert_int_equal(run("script"), FAILED + ENOEXEC);
	write_script("script", "#!  \n");
	assert_int_equal(run("script"), FAILED + ENOEXEC);
	write_script("script", "#!script\n");
	assert_int_equal(run("script"), FAILED + ELOOP);
}

static void descriptors_can_be_executed(void **state)
{
	struct tiny_program program = tiny_program(ET_DYN);
	int memory = memfd_create("program", MFD_CLOEXEC);
	assert_int_equal(write(memory, &program, sizeof(program)), sizeof(program));
	assert_int_equal(run_at(memory, "", no_words, AT_EMPTY_PATH), TINY_STATUS);
	assert_int_equal(run_at(memory, "", no_words, 0), FAILED + ENOENT);

	write_script("script", "#!/bin/sh\nexit 7\n");
	assert_int_equal(run_at(open("script", O_RDONLY), "", no_words, AT_EMPTY_PATH), 7);
	assert_int_equal(run_at(open("script", O_RDONLY | O_CLOEXEC), "", no_words, AT_EMPTY_PATH),
			 FAILED + ENOENT);
	int writer = open("script", O_WRONLY);
	assert_int_equal(run("script"), FAILED + ETXTBSY);
	close(writer);
}

static void arguments_are_limited_and_checked(void **state)
{
	static char word[128 * 1024 + 1];
	static char *many[64];
	memset(word, 'x', sizeof(word) - 1);
	for (size_t i = 0; i < 63; i++)
		many[i] = word + 1;
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", (char *[]){word + 1, NULL}, 0), 0);
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", (char *[]){word, NULL}, 0), FAILED + E2BIG);
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", many, 0), FAILED + E2BIG);
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", (char *[]){(char *)8, NULL}, 0), FAILED + EFAULT);
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", (char **)8, 0), FAILED + EFAULT);
	assert_int_equal(run_at(AT_FDCWD, "/bin/true", NULL, 0), 0);
}

static void lists_of_any_length_arrive_whole(void **state)
{
	static char filler[9000];
	char *check = "test \"$0|$1|$#|$A|${#B}\" = \"|x=y|2|$1|$2\"", length[16];
	for (size_t size = 0; size < sizeof filler - 3; size += size < 6700 || size > 7100 ? 670 : 7) {
		snprintf(filler, sizeof filler, "B=%*s", (int)size, "");
		snprintf(length, sizeof length, "%zu", size);
		pid_t child = fork();
		if (child == 0)
			_exit(execve("/bin/sh", (char *[]){"sh", "-c", check, "", "x=y", length, NULL},
				     (char *[]){"A=x=y", "", filler, NULL}));
		int status;
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
}

static void *execute_image(void *unused)
{
	execve("image", no_words, no_words);
	return NULL;
}

static void exec_works_from_a_second_thread(void **state)
{
	assert_int_equal(run_image(tiny_program(ET_EXEC)), TINY_STATUS);
	pid_t child = fork_child();
	if (child == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, execute_image, NULL);
		pthread_join(thread, NULL);
		_exit(1);
	}
	assert_int_equal(outcome_of(child), TINY_STATUS);
}

static void auxiliary_vector_describes_the_program(void **state)
{
	extern const Elf64_Ehdr __ehdr_start; // from the linker
	const char *base = (const char *)&__ehdr_start;
	assert_int_equal(getauxval(AT_PHDR), base + __ehdr_start.e_phoff);
	assert_int_equal(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
	assert_int_equal(getauxval(AT_ENTRY), base + __ehdr_start.e_entry);
	assert_memory_equal(getauxval(AT_BASE), ELFMAG, SELFMAG);
	assert_memory_equal(getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG);
	assert_string_equal(getauxval(AT_PLATFORM), "x86_64");
	assert_non_null(strstr((const char *)getauxval(AT_EXECFN), "exec_test"));
	assert_int_equal(getauxval(AT_EUID), geteuid());
	assert_int_equal(getauxval(AT_SECURE), 0);
	assert_memory_not_equal(getauxval(AT_RANDOM), (char[16]){0}, 16);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_relocatable_and_interpreted_programs_run),
		cmocka_unit_test(section_headers_do_not_matter),
		cmocka_unit_test(malformed_headers_give_enoexec),
		cmocka_unit_test(malformed_segments_never_run),
		cmocka_unit_test(bad_interpreters_are_told_apart),
		cmocka_unit_test(script_gets_one_argument_and_its_own_path),
		cmocka_unit_test(bad_scripts_are_refused),
		cmocka_unit_test(descriptors_can_be_executed),
		cmocka_unit_test(arguments_are_limited_and_checked),
		cmocka_unit_test(lists_of_any_length_arrive_whole),
		cmocka_unit_test(exec_works_from_a_second_thread),
		cmocka_unit_test(auxiliary_vector_describes_the_program),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
