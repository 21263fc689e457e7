"""The only composition root. The facade, the server and the fake are this container with different overrides."""

import os
import sys
import threading
from collections.abc import Callable
from weakref import WeakValueDictionary

from dependency_injector import containers, providers

from ..adapters.accounts import NumericAccountDatabase, SystemAccountDatabase
from ..adapters.disk import DiskFileSystem
from ..adapters.documents import IsolatedDocumentParser
from ..adapters.pillow_images import PillowImageCodec
from ..adapters.process_pool import ChildProcessPool
from ..adapters.re2_patterns import Re2PatternEngine
from ..adapters.syntax import SourceParser
from ..application.operations.entries import EntryServices
from ..application.options import Options
from ..application.service import FileService
from ..domain.files.documents import DocumentExtractor
from ..domain.files.path_resolver import PathResolver
from ..domain.files.truncated_reads import TruncatedReads
from ..domain.files.walk_factory import WalkFactory
from ..domain.ports import FileSystem, ImageCodec, PatternEngine
from ..domain.ports.accounts import AccountDatabase
from ..domain.ports.documents import DocumentParser
from ..domain.ports.processes import ProcessPool
from ..domain.ports.syntax import SyntaxParser
from ..domain.services.bulk import BulkService
from ..domain.services.documents import DocumentService
from ..domain.services.entries import EntryService
from ..domain.services.file_info import FileInfoService
from ..domain.services.history import HistoryService
from ..domain.services.image import ImageService
from ..domain.services.mode import ModeService
from ..domain.services.outline import OutlineService
from ..domain.services.patch import PatchService
from ..domain.services.read import ReadService
from ..domain.services.replace import ReplaceService
from ..domain.services.search import SearchService
from ..domain.services.write import WriteService
from ..domain.transactions.authorization import Authorizer
from ..domain.transactions.content_checks import ContentChecker
from ..domain.transactions.diff_store import DiffStore
from ..domain.transactions.entry_planner import EntryPlanner
from ..domain.transactions.history import HistoryStore, RetentionPolicy
from ..domain.transactions.locks import LockManager, LockTable
from ..domain.transactions.recovery import Recovery
from ..domain.transactions.state_directory import StateDirectory
from ..domain.transactions.temp_files import OrphanCleaner
from ..domain.transactions.transaction import TransactionManager
from .service_directories import build_access_policy, resolve_service_directories

_disk_lock_table = LockTable()
# A table is alive only while a LockManager holds it and its filesystem, so the id cannot have been reused.
_lock_tables_by_filesystem_id: WeakValueDictionary[int, LockTable] = WeakValueDictionary()
_lock_tables_mutex = threading.Lock()

if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disk_lock_table.reset_locks)


def _get_lock_table(filesystem: FileSystem) -> LockTable:
    """Return the process's table for the disk, and a separate table for each other filesystem."""
    if isinstance(filesystem, DiskFileSystem):
        return _disk_lock_table
    with _lock_tables_mutex:
        return _lock_tables_by_filesystem_id.setdefault(id(filesystem), LockTable())


def _create_account_database(filesystem: FileSystem) -> AccountDatabase:
    return SystemAccountDatabase() if isinstance(filesystem, DiskFileSystem) else NumericAccountDatabase()


def _create_process_pool(filesystem: FileSystem, patterns: PatternEngine, process_count: int) -> ProcessPool:
    """Another process has only the default adapters."""
    has_default_adapters = type(filesystem) is DiskFileSystem and type(patterns) is Re2PatternEngine
    return ChildProcessPool(process_count if has_default_adapters else 0)


def _run_in_thread(function: Callable[[], None]) -> None:
    threading.Thread(target=function, name="mcp-server-fs-prune", daemon=True).start()


class Container(containers.DeclarativeContainer):
    """Builds `service`. Override `options`, `filesystem`, `images` or `patterns` first. Building writes nothing."""

    options = providers.Object(Options())

    # Adapters
    filesystem: providers.Provider[FileSystem] = providers.Singleton(DiskFileSystem)
    images: providers.Provider[ImageCodec] = providers.Singleton(PillowImageCodec)
    documents: providers.Provider[DocumentParser] = providers.Singleton(IsolatedDocumentParser)
    patterns: providers.Provider[PatternEngine] = providers.Singleton(Re2PatternEngine)
    syntax: providers.Provider[SyntaxParser] = providers.Singleton(SourceParser)
    accounts = providers.Singleton(_create_account_database, filesystem)
    processes = providers.Singleton(_create_process_pool, filesystem, patterns, options.provided.search_processes)
    run_in_background = providers.Object(_run_in_thread)

    # Access
    directories = providers.Singleton(resolve_service_directories, filesystem, options)
    policy = providers.Singleton(build_access_policy, filesystem, options, directories)
    resolver = providers.Singleton(PathResolver, filesystem, policy)
    authorizer = providers.Singleton(Authorizer, filesystem, policy, directories.provided.home)

    # Transactions
    state = providers.Singleton(StateDirectory, filesystem, directories.provided.state)
    lock_table = providers.Callable(_get_lock_table, filesystem)
    locks = providers.Singleton(
        LockManager, filesystem, lock_table, directories.provided.locks, options.provided.lock_timeout
    )
    retention = providers.Singleton(RetentionPolicy, options.provided.history_days, options.provided.history_bytes)
    diff_store = providers.Singleton(DiffStore, filesystem, directories.provided.diffs)
    truncated_reads = providers.Singleton(TruncatedReads)
    checker = providers.Singleton(ContentChecker, filesystem, truncated_reads, syntax)
    history = providers.Singleton(HistoryStore, state, locks, retention, diff_store, run_in_background)
    recovery = providers.Singleton(Recovery, state, locks, history, policy)
    orphan_cleaner = providers.Singleton(OrphanCleaner, filesystem, locks)
    transactions = providers.Singleton(
        TransactionManager, resolver, locks, recovery, authorizer, history, orphan_cleaner
    )

    # Services
    walk_seconds = options.provided.walk_seconds
    extractor = providers.Singleton(DocumentExtractor, documents)
    walks = providers.Singleton(WalkFactory, filesystem, policy, resolver, patterns, walk_seconds)
    entry_planner = providers.Singleton(EntryPlanner, filesystem, policy, resolver, authorizer)
    entries = providers.Singleton(EntryService, transactions, entry_planner)
    bulk = providers.Singleton(BulkService, filesystem, resolver, walks, transactions, entry_planner)
    domain_services = providers.Dict(
        {
            ReadService: providers.Singleton(
                ReadService, filesystem, policy, resolver, diff_store, truncated_reads, syntax
            ),
            DocumentService: providers.Singleton(DocumentService, resolver, extractor),
            FileInfoService: providers.Singleton(FileInfoService, filesystem, resolver, images, accounts),
            ImageService: providers.Singleton(ImageService, resolver, images, documents),
            SearchService: providers.Singleton(
                SearchService, filesystem, resolver, walks, patterns, extractor, processes
            ),
            OutlineService: providers.Singleton(OutlineService, filesystem, walks, syntax),
            WriteService: providers.Singleton(
                WriteService, filesystem, resolver, transactions, patterns, diff_store, checker, syntax
            ),
            PatchService: providers.Singleton(PatchService, filesystem, resolver, transactions, diff_store, checker),
            ReplaceService: providers.Singleton(
                ReplaceService, filesystem, resolver, walks, transactions, patterns, diff_store, checker
            ),
            EntryService: entries,
            EntryServices: providers.Singleton(EntryServices, entries, bulk),
            ModeService: providers.Singleton(ModeService, filesystem, resolver, transactions),
            HistoryService: providers.Singleton(
                HistoryService, policy, resolver, transactions, history, recovery, walk_seconds
            ),
        }
    )
    service = providers.ThreadSafeSingleton(FileService, options, domain_services)


def create_service(options: Options | None = None) -> FileService:
    """Return a service on the real disk. Options that cannot work are a ValueError."""
    return Container(options=providers.Object(options or Options())).service()
