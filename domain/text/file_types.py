"""What the suffix of a file's name says about its text. A suffix is in lower case, without the dot."""

SOURCE_CODE_SUFFIXES = frozenset(
    [
        *("c", "cc", "cpp", "cs", "dart", "go", "h", "hpp", "java", "kt", "rs", "scala", "swift"),
        *("js", "jsx", "lua", "mjs", "php", "pl", "py", "pyi", "r", "rb", "sh", "sql", "ts", "tsx"),
        *("css", "htm", "html", "json", "scss", "svelte", "toml", "vue", "xml", "yaml", "yml"),
    ]
)
TABLE_SUFFIXES = frozenset(["csv", "dat", "tab", "tsv"])
# In these formats, a backslash and an n outside quotes are an escape sequence or the start of a command.
BACKSLASH_SUFFIXES = TABLE_SUFFIXES | frozenset(
    ["bat", "bib", "cls", "cmd", "desktop", "env", "log", "properties", "ps1", "reg", "rtf", "sed", "sty", "tex"]
)


def get_suffix(file_name: str) -> str:
    """Return the suffix of `file_name`, which is empty if it has no dot."""
    return file_name.rpartition(".")[2].lower() if "." in file_name else ""
