"""The options objects. Most settings tune machinery that is not here, and are only remembered."""

from dataclasses import dataclass, field
from enum import IntEnum

from shadercache.onnxruntime.stand_ins import (
    NO_ADAPTERS,
    NO_COMPILED_MODELS,
    ignored,
    refusal,
    refused,
)

_SAVE_WEIGHTS = "save the weights with the model, and load it by its path"
# These say where a model's content comes from. All other entries trade time, memory or accuracy.
_REFUSED_ENTRIES = {"session.model_external_initializers_file_folder_path": _SAVE_WEIGHTS}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(slots=True, eq=False)
class SessionOptions:
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _axes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key in _REFUSED_ENTRIES:
            raise refusal(key, _REFUSED_ENTRIES[key])
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """`get_inputs` and `get_outputs` then report this size. The programs serve every size."""
        self._axes[name] = size

    def has_providers(self) -> bool:
        return False

    add_free_dimension_override_by_denotation = clear_ep_context_data_read_func = ignored
    add_provider = add_provider_for_devices = ignored
    set_provider_selection_policy = set_provider_selection_policy_delegate = ignored
    set_ep_context_data_read_func = refused("set_ep_context_data_read_func", NO_COMPILED_MODELS)
    set_load_cancellation_flag = refused(
        "set_load_cancellation_flag", "use `shadercache.load(wait=False)`, and close the model"
    )
    add_initializer = refused("add_initializer", _SAVE_WEIGHTS)
    add_external_initializers = refused("add_external_initializers", _SAVE_WEIGHTS)
    add_external_initializers_from_files_in_memory = add_external_initializers
    register_custom_ops_library = refused(
        "register_custom_ops_library", "export the model with standard operators"
    )


@dataclass(slots=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    add_active_adapter = refused("add_active_adapter", NO_ADAPTERS)


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"no configuration entry was added for {key!r}")
    return entries[key]
