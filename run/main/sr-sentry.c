// The Sentry, as a program of its own.
#include "run/sentry/boot.h"

int main(void)
{
	return sentry_boot();
}
