#include "record/writer.h"

#include <string.h>

#include "record/fields.h"

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

static const char hex_digits[] = "0123456789abcdef";

static unsigned decimal_length(uint64_t value)
{
	unsigned length = 1;

	for (; value >= 10000; value /= 10000)
		length += 4;
	return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

static char *put_decimal(char *out, uint64_t value)
{
	char *end = out + decimal_length(value);
	char *p = end;

	for (; value >= 100; value /= 100) {
		unsigned pair = (unsigned)(value % 100);

		*--p = (char)('0' + pair % 10);
		*--p = (char)('0' + pair / 10);
	}
	*--p = (char)('0' + value % 10);
	if (value >= 10)
		*--p = (char)('0' + value / 10);
	return end;
}

static char *put_address(char *out, uint64_t value)
{
	out = PUT(out, "\"0x");
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*out++ = hex_digits[(value >> shift) & 0xf];
	return PUT(out, "\"");
}

static char *put_flag(char *out, enum flag flag)
{
	return flag == FLAG_YES ? PUT(out, "true") : PUT(out, "false");
}

static char *put_word(char *out, const char *word)
{
	*out++ = '"';
	while (*word)
		*out++ = *word++;
	return PUT(out, "\"");
}

static char *put_valid_text(char *out, const char *text, size_t length)
{
	*out++ = '"';
	for (size_t i = 0; i < length; i++) {
		unsigned char c = (unsigned char)text[i];

		if (c < 0x20 || c == 0x7f || c == '"' || c == '\\') {
			out = PUT(out, "\\u00");
			*out++ = hex_digits[c >> 4];
			*out++ = hex_digits[c & 0xf];
		} else {
			*out++ = (char)c;
		}
	}
	return PUT(out, "\"");
}

/* The kernel cuts a task's name at a byte, which may be inside a character. */
static char *put_comm(char *out, const char *comm)
{
	size_t length = strnlen(comm, MAX_COMM);

	if (g_utf8_validate_len(comm, length, NULL))
		return put_valid_text(out, comm, length);

	g_autofree char *valid = g_utf8_make_valid(comm, (gssize)length);
	return put_valid_text(out, valid, strlen(valid));
}

/* Copying the whole padded key is two vector moves; its exact length would be a call. */
static char *put_key(char *out, const struct field *field)
{
	memcpy(out, field->key, sizeof(field->key));
	return out + field->key_length;
}

static char *put_field(char *out, const struct field *field, const void *member)
{
	const struct number *number = member;
	const uint8_t *byte = member;

	switch (field->kind) {
	case FIELD_NUMBER:
		return number->present ? put_decimal(put_key(out, field), number->value) : out;
	case FIELD_ADDRESS:
		return number->present ? put_address(put_key(out, field), number->value) : out;
	case FIELD_FLAG:
		return *byte ? put_flag(put_key(out, field), (enum flag) * byte) : out;
	case FIELD_WORD:
		return *byte ? put_word(put_key(out, field), field->words[*byte]) : out;
	}
	return out;
}

static char *put_fields(char *out, const struct field_table *table, const struct sample *sample)
{
	for (size_t i = 0; i < table->count; i++)
		out = put_field(out, &table->fields[i],
				(const char *)sample + table->fields[i].offset);
	return out;
}

/* Every member starts with a comma; the first one's becomes the opening bracket. */
static char *enclose(char *start, char *end, const char brackets[2])
{
	if (end == start)
		end++;
	*start = brackets[0];
	*end++ = brackets[1];
	return end;
}

static char *put_object(char *out, const struct field_table *table, const struct sample *sample)
{
	return enclose(out, put_fields(out, table, sample), "{}");
}

static char *put_branches(char *start, const struct branch *branches, size_t count)
{
	char *out = start;

	for (const struct branch *branch = branches; branch < branches + count; branch++) {
		out = put_address(PUT(out, ",{\"from\":"), branch->from);
		out = put_address(PUT(out, ",\"to\":"), branch->to);
		if (branch->mispredicted)
			out = put_flag(PUT(out, ",\"mispredicted\":"), branch->mispredicted);
		if (branch->has_cycles)
			out = put_decimal(PUT(out, ",\"cycles\":"), branch->cycles);
		if (branch->type)
			out = put_word(PUT(out, ",\"type\":"), branch_type_names[branch->type]);
		*out++ = '}';
	}
	return enclose(start, out, "[]");
}

static char *put_stack(char *start, const uint64_t *stack, size_t depth)
{
	char *out = start;

	for (size_t i = 0; i < depth; i++)
		out = put_address(PUT(out, ","), stack[i]);
	return enclose(start, out, "[]");
}

static char *put_raw(char *start, const struct ibs_registers *raw)
{
	char *out = start;

	for (enum ibs_register which = 0; which < RAW_COUNT; which++) {
		if (!ibs_registers_has(raw, which))
			continue;
		out = put_word(PUT(out, ","), ibs_register_names[which]);
		out = put_address(PUT(out, ":"), raw->value[which]);
	}
	return enclose(start, out, "{}");
}

char *sample_write_head(char *out, const struct sample *sample)
{
	out = put_word(PUT(out, "{\"type\":"), source_names[sample->source]);
	out = put_fields(out, &common_fields, sample);
	if (sample->comm)
		out = put_comm(PUT(out, ",\"comm\":"), sample->comm);
	out = put_fields(out, sample->source == SOURCE_IBS_FETCH ? &fetch_fields : &op_fields,
			 sample);
	if (sample->mem.op)
		out = put_object(PUT(out, ",\"mem\":"), &mem_fields, sample);
	if (sample->branch.taken)
		out = put_object(PUT(out, ",\"branch\":"), &branch_fields, sample);
	if (sample->branches)
		out = put_branches(PUT(out, ",\"branches\":"), sample->branches,
				   MIN(sample->branch_count, MAX_BRANCHES));
	if (sample->stack)
		out = put_stack(PUT(out, ",\"stack\":"), sample->stack,
				MIN(sample->stack_depth, MAX_STACK_DEPTH));
	if (sample->raw)
		out = put_raw(PUT(out, ",\"raw\":"), sample->raw);
	return out;
}

char *sample_write_tail(char *out, struct number weight)
{
	if (weight.present)
		out = put_decimal(PUT(out, ",\"weight\":"), weight.value);
	return PUT(out, "}\n");
}
