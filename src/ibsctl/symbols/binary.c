#include "binary.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <zlib.h>

#include "intervals.h"
#include "lists.h"

#define PAGE_MASK    BITS64(11, 0)
#define DEBUG_FOLDER "/usr/lib/debug"

struct binary {
	Elf *elf;
	void *image; /* what elf reads, if that is not a file */
	char *build_id;
	int64_t modified;
	GArray *segments; /* GElf_Phdr, the loaded ones */
	struct binary *debug;

	/* Made when the first line is asked for. */
	Dwarf *dwarf;
	GPtrArray *units; /* Dwarf_Die */
	GTree *units_by_address;
};

static char *read_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	if (size <= 0)
		return NULL;

	GString *hex = g_string_new(NULL);
	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(hex, FALSE);
}

/* Takes over @elf. */
static struct binary *binary_new(Elf *elf)
{
	GElf_Phdr segment;

	if (elf_kind(elf) != ELF_K_ELF) {
		(void)elf_end(elf);
		return NULL;
	}

	struct binary *binary = g_new0(struct binary, 1);
	binary->elf = elf;
	binary->build_id = read_build_id(elf);
	binary->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			g_array_append_val(binary->segments, segment);
	return binary;
}

struct binary *binary_open(const char *path)
{
	CLEANUP(close) int fd = open_regular(path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	(void)elf_version(EV_CURRENT);

	struct binary *binary = binary_new(elf_begin(fd, ELF_C_READ_MMAP, NULL));
	if (binary) {
		/* A whole machine's libraries would use up our descriptors. */
		(void)elf_cntl(binary->elf, ELF_C_FDREAD);
		binary->modified = status.st_mtime;
	}
	return binary;
}

struct binary *binary_open_vdso(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds integers. */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	(void)elf_version(EV_CURRENT);

	/* The section headers come last. libelf wants memory that it could write to. */
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	g_autofree void *image = g_memdup2(header, size);
	struct binary *binary = binary_new(elf_memory(image, size));
	if (binary)
		binary->image = g_steal_pointer(&image);
	return binary;
}

static void free_one(struct binary *binary)
{
	if (!binary)
		return;
	g_clear_pointer(&binary->units_by_address, g_tree_unref);
	g_clear_pointer(&binary->units, g_ptr_array_unref);
	(void)dwarf_end(binary->dwarf);
	(void)elf_end(binary->elf);
	g_array_unref(binary->segments);
	g_free(binary->build_id);
	g_free(binary->image);
	g_free(binary);
}

void binary_free(struct binary *binary)
{
	struct binary *debug = binary ? binary->debug : NULL;

	free_one(binary);
	free_one(debug);
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id;
}

int64_t binary_modified(const struct binary *binary)
{
	return binary->modified;
}

static const GElf_Phdr *segment_at(const struct binary *binary, size_t index)
{
	return index < binary->segments->len ? &g_array_index(binary->segments, GElf_Phdr, index)
					     : NULL;
}

struct object_layout binary_layout(const struct binary *binary)
{
	const GElf_Phdr *first = segment_at(binary, 0);
	GElf_Ehdr header;

	return (struct object_layout){
		.load_base = first ? first->p_vaddr & ~PAGE_MASK : 0,
		.position_independent =
			gelf_getehdr(binary->elf, &header) && header.e_type == ET_DYN,
	};
}

static bool belongs_to(const struct binary *debug, const struct binary *binary, GElf_Word checksum)
{
	size_t size = 0;

	if (binary->build_id)
		return g_strcmp0(debug->build_id, binary->build_id) == 0;

	const char *bytes = elf_rawfile(debug->elf, &size);
	return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* Takes over @path. */
static void try_debug_file(struct binary *binary, char *path, GElf_Word checksum)
{
	CLEANUP(binary_free) struct binary *debug = binary->debug ? NULL : binary_open(path);

	if (debug && belongs_to(debug, binary, checksum))
		binary->debug = g_steal_pointer(&debug);
	g_free(path);
}

void binary_find_debug_file(struct binary *binary, const char *root, const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	GElf_Word checksum = 0;
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
	const char *id = binary->build_id;

	if (id)
		try_debug_file(binary,
			       g_strdup_printf("%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root,
					       id, id + 2),
			       checksum);
	if (!link)
		return;
	try_debug_file(binary, g_strconcat(root, folder, "/.debug/", link, NULL), checksum);
	try_debug_file(binary, g_strconcat(root, DEBUG_FOLDER, folder, "/", link, NULL), checksum);
	/* Last, since a link may bear the name of the stripped file itself. */
	try_debug_file(binary, g_strconcat(root, folder, "/", link, NULL), checksum);
}

/* A symbol without a size could be stretched to the next one, but that would be a guess. */
static bool names_memory(const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	return symbol->st_size > 0 && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT ||
		type == STT_NOTYPE);
}

static void read_symbol_section(Elf *elf, Elf_Scn *section, size_t names, struct symtab *symtab)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, names, symbol.st_name);

		if (!name || !*name || !names_memory(&symbol))
			continue;

		g_autofree char *unversioned = g_strndup(name, strcspn(name, "@"));
		symtab_add_alias(symtab, symbol.st_value, symbol.st_value + symbol.st_size,
				 unversioned);
	}
}

static void read_symbol_sections(Elf *elf, struct symtab *symtab)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_symbol_section(elf, section, header.sh_link, symtab);
}

void binary_read_symbols(const struct binary *binary, struct symtab *symtab)
{
	read_symbol_sections(binary->elf, symtab);
	if (binary->debug)
		read_symbol_sections(binary->debug->elf, symtab);
}

bool binary_code_address(const struct binary *binary, uint64_t offset, uint64_t *ret)
{
	const GElf_Phdr *segment;

	for (size_t i = 0; (segment = segment_at(binary, i)); i++) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*ret = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static bool could_map(const GElf_Phdr *segment, const struct mapping *mapping)
{
	uint64_t first = segment->p_offset & ~PAGE_MASK;
	uint64_t last = (segment->p_offset + segment->p_filesz - 1) | PAGE_MASK;

	return !(segment->p_flags & PF_X) == mapping->data && mapping->offset >= first &&
	       mapping->offset + (mapping->end - mapping->start) - 1 <= last;
}

/* lld packs several segments into one page of the file, so an offset alone may not tell. */
bool binary_load_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *ret)
{
	const GElf_Phdr *found = NULL;
	const GElf_Phdr *segment;

	for (size_t i = 0; (segment = segment_at(binary, i)); i++) {
		if (!could_map(segment, mapping))
			continue;
		if (found)
			return false;
		found = segment;
	}
	if (found)
		*ret = (mapping->start - mapping->offset) - (found->p_vaddr - found->p_offset);
	return found;
}

static void index_unit(struct binary *binary, Dwarf_Die *unit)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	g_ptr_array_add(binary->units, unit);
	for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;)
		if (start != 0) /* where linkers put the functions that they dropped */
			intervals_put(binary->units_by_address, start, end, unit);
}

/* dwarf_addrdie() relies on .debug_aranges, which clang leaves out. */
static void index_units(struct binary *binary)
{
	Dwarf_Die die;

	binary->units = g_ptr_array_new_with_free_func(g_free);
	binary->units_by_address = intervals_new();
	if (binary->debug)
		binary->dwarf = dwarf_begin_elf(binary->debug->elf, DWARF_C_READ, NULL);
	if (!binary->dwarf)
		binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(binary->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		index_unit(binary, g_memdup2(&die, sizeof(die)));
}

struct source_line binary_line(struct binary *binary, uint64_t address)
{
	int number = 0;

	if (!binary->units)
		index_units(binary);

	Dwarf_Die *unit = intervals_get(binary->units_by_address, address);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	if (!line || dwarf_lineno(line, &number) != 0 || number <= 0)
		return (struct source_line){ 0 };
	return (struct source_line){ dwarf_linesrc(line, NULL, NULL), (unsigned)number };
}
