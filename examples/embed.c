// Runs a command in a sandbox through libsentryrun, counts its output, and prints the result.
//
//	cc examples/embed.c -Ibuild/include -Lbuild -lsentryrun -Wl,-rpath,"$PWD/build" -o embed
//	./embed python3 -c 'print("hello")'
#include <sentryrun.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char policy_text[] =
	"{\"version\": 1, \"limits\": {\"timeout\": \"10s\", \"memory\": \"256M\"}}";

// The library hands the sandbox its three descriptors and no other, so the pipe needs no O_CLOEXEC.
static int start(const char *const command[], int output, struct sentryrun **run)
{
	struct sentryrun_policy *policy = sentryrun_policy_new();
	int error = sentryrun_policy_add_json(policy, policy_text);
	if (error == 0)
		error = sentryrun_policy_add_flag(policy, "--env", "GREETING=hello");
	if (error == 0)
		error = sentryrun_spawn(policy, command, (int[]){-1, output, STDERR_FILENO}, run);
	sentryrun_policy_free(policy);
	return error;
}

int main(int argc, char **argv)
{
	int ends[2];
	if (argc < 2 || pipe(ends) < 0) {
		fputs("usage: embed COMMAND [ARG...]\n", stderr);
		return 2;
	}
	struct sentryrun *run = NULL;
	int error = start((const char *const *)argv + 1, ends[1], &run);
	close(ends[1]);
	if (error < 0) {
		fprintf(stderr, "cannot start the sandbox: %s\n", strerror(-error));
		return 2;
	}

	char chunk[4096];
	long total = 0;
	for (ssize_t got; (got = read(ends[0], chunk, sizeof(chunk))) > 0;)
		total += got;
	int status = sentryrun_wait(run, -1);
	printf("%ld bytes of output\n%s\n", total, sentryrun_result(run));
	sentryrun_free(run);
	return status;
}
