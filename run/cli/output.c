#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "run/cli/commands.h"
#include "run/helper/helper.h"

int report_failure(const struct failure *failure)
{
	if (failure->text[0])
		log_error("%s", failure->text);
	return EXIT_REFUSED;
}

int print_result(const struct buffer *text, int status)
{
	int error = text->failed ? -ENOMEM : host_write_all(STDOUT_FILENO, buffer_text(text), text->length);
	if (error == 0)
		return status;
	log_error("cannot write the output: %s", strerror(-error));
	return EXIT_REFUSED;
}
