#include "base/failure.h"

#include <stdarg.h>
#include <stdio.h>

void failure_set(struct failure *failure, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
}

void failure_prefix(struct failure *failure, const char *format, ...)
{
	struct failure context;
	struct failure cause = *failure;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(context.text, sizeof(context.text), format, arguments);
	va_end(arguments);
	failure_set(failure, "%s: %s", context.text, cause.text);
}
