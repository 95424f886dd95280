#include "base/reason.h"

int refuse(struct reason *why, int error, const char *format, ...)
{
	struct reason formatted;
	va_list arguments;

	if (!why)
		return error;

	va_start(arguments, format);
	g_vsnprintf(formatted.text, sizeof(formatted.text), format, arguments);
	va_end(arguments);
	*why = formatted;
	return error;
}
