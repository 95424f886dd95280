/* From the address that a load or a store touched to its variable. */
#include "state.h"

#define MAPPINGS_PER_FILE 8U /* more than a loader makes of one file and its bss */

/*
 * The mapping that tells where the file at or before @address was loaded. Before, because the bss
 * goes on in anonymous memory. The code's mapping is best: it has a build id, and is one segment.
 */
static const struct mapping *nearest_file(const struct process *process, uint64_t address)
{
	const struct mapping *found = NULL;

	for (unsigned i = 0; i < MAPPINGS_PER_FILE; i++) {
		const struct interval *interval = intervals_floor(process->mappings, address);

		if (!interval || interval->start == 0)
			break;
		address = interval->start - 1;

		const struct mapping *mapping = interval->value;
		if (mapping->object->kind != OBJECT_FILE)
			continue;
		if (found && found->object->path != mapping->object->path)
			break;
		if (!mapping->data)
			return mapping;
		found = found ? found : mapping;
	}
	return found && found->object->build_id ? found : NULL;
}

static void find_variable(const struct process *process, uint64_t address, struct datum *datum)
{
	const struct mapping *file = nearest_file(process, address);
	const struct binary *binary = file ? image_binary(image_of(file->object)) : NULL;
	uint64_t bias;

	if (!binary || !binary_load_bias(binary, file, &bias))
		return;
	datum->variable = image_symbol(image_of(file->object), address - bias);
	if (datum->variable) {
		datum->object = file->object;
		datum->offset = address - bias - datum->variable->start;
	}
}

struct datum symbols_datum(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	const struct process *process = find_process(symbols, pid);
	struct datum datum = { object_at(symbols, symbols_mapping(symbols, pid, address), address),
			       NULL, 0 };
	const struct label *label = label_at(symbols, pid, address, datum.object);

	if (label)
		datum.variable = label->symbol;
	else if (is_kernel_address(address))
		datum.variable = image_symbol(symbols->kernel, address);

	if (datum.variable)
		datum.offset = address - datum.variable->start;
	else if (process && !is_kernel_address(address) && g_tree_nnodes(process->labels) == 0)
		find_variable(process, address, &datum);
	return datum;
}
