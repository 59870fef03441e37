#include "symbols.h"

#include <string.h>
#include <sys/mman.h>

#include "files.h"
#include "modules.h"
#include "records.h"

typedef struct {
    const char *name;
    int only_executable;
    uintptr_t address;
    int is_ambiguous;
} symbol_search;

static void search_table(symbol_search *search, const char *file, const ElfW(Shdr) *table, const ElfW(Shdr) *names, uintptr_t bias) {
    const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF) continue;
        if (symbol->st_name >= names->sh_size || strcmp(file + names->sh_offset + symbol->st_name, search->name)) continue;
        search->is_ambiguous |= search->address && search->address != bias + symbol->st_value;
        search->address = bias + symbol->st_value;
    }
}

static int lies_within(const ElfW(Shdr) *section, size_t bytes) { return section->sh_offset + section->sh_size <= bytes; }

static int search_module(struct dl_phdr_info *loaded, size_t size, void *data) {
    symbol_search *search = data;
    size_t bytes;
    (void)size;
    const char *file = map_file(file_of(loaded), &bytes);
    if (!file) return search->only_executable;
    const ElfW(Ehdr) *start = (const void *)file;
    const ElfW(Shdr) *sections = (const void *)(file + start->e_shoff);
    size_t count = start->e_shoff + start->e_shnum * sizeof *sections <= bytes ? start->e_shnum : 0;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Shdr) *table = &sections[i];
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) || table->sh_link >= count) continue;
        const ElfW(Shdr) *names = &sections[table->sh_link];
        if (lies_within(table, bytes) && lies_within(names, bytes)) search_table(search, file, table, names, loaded->dlpi_addr);
    }
    munmap((void *)file, bytes);
    return search->address || search->only_executable;
}

int find_function(const char *name, unsigned long long *address) {
    symbol_search search = {.name = name, .only_executable = 1};
    dl_iterate_phdr(search_module, &search);
    if (!search.address) search.address = (uintptr_t)dlsym(RTLD_DEFAULT, name);
    search.only_executable = 0;
    if (!search.address) dl_iterate_phdr(search_module, &search);
    if (search.is_ambiguous) return SEVERAL_SYMBOLS;
    *address = search.address;
    return search.address ? NO_FAULT : NO_SYMBOL;
}
