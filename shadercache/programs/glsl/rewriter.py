"""A module's declarations. WGSL takes them in any order, and GLSL wants each before its use."""

from collections.abc import Sequence
from functools import lru_cache

from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.scope import Function, Meaning, Scope
from shadercache.programs.glsl.statements import Statements
from shadercache.programs.glsl.tokens import InvalidError, Tokens, UnportableError
from shadercache.programs.glsl.types import NOTHING, Struct, Type, identifier
from shadercache.programs.glsl.values import Value
from shadercache.programs.kernel import UNGUARDED
from shadercache.programs.wgsl import Token, declarations_of, error_at

_BUILTINS = {
    "global_invocation_id": "gl_GlobalInvocationID",
    "local_invocation_id": "gl_LocalInvocationID",
    "local_invocation_index": "gl_LocalInvocationIndex",
    "num_workgroups": "gl_NumWorkGroups",
    "workgroup_id": "gl_WorkGroupID",
}
_KEYWORDS = ("alias", "const", "fn", "override", "struct", "var")


@lru_cache(maxsize=256)
def to_glsl(wgsl: str) -> str:
    return _Module(wgsl).glsl()


class _Module:
    def __init__(self, wgsl: str) -> None:
        self._wgsl = wgsl
        self.prelude = Prelude(guarded=not wgsl.endswith(f"\n{UNGUARDED}\n"))
        self._texts: dict[str, Sequence[Token]] = {}
        self._meanings: dict[str, Meaning | None] = {}
        self._output: list[str] = []
        for tokens in declarations_of(wgsl):
            name = _declared_name(tokens)
            if first := self._texts.get(name):
                raise error_at(wgsl, first[0].line, f"'{name}' is declared twice")
            self._texts[name] = tokens

    def glsl(self) -> str:
        for name in self._texts:
            self.meaning(name)
        return "".join(["#version 430\n", self.prelude.text(), *self._output])

    def meaning(self, name: str) -> Meaning | None:
        """Rewrite the declaration of `name`, if this is its first use."""
        if name in self._texts and name not in self._meanings:
            self._meanings[name] = None
            tokens = Tokens(self._texts[name])
            declaration = _Declaration(self, tokens)
            try:
                self._meanings[name] = declaration.read()
            except InvalidError as error:
                raise error_at(self._wgsl, tokens.line, str(error)) from None
            except RecursionError:
                raise error_at(self._wgsl, tokens.line, "this is nested too deeply") from None
            self._output += declaration.output()
        if self._meanings.get(name, True) is None:
            raise InvalidError(f"'{name}' depends on itself")
        return self._meanings.get(name)


def _declared_name(tokens: Sequence[Token]) -> str:
    texts = [token.text for token in tokens]
    at = next((place + 1 for place, text in enumerate(texts) if text in _KEYWORDS), None)
    if at is None:
        return " ".join(texts)
    return texts[texts.index(">", at) + 1] if texts[at] == "<" and ">" in texts[at:] else texts[at]


class _Declaration:
    def __init__(self, module: _Module, tokens: Tokens) -> None:
        self._tokens, self._prelude = tokens, module.prelude
        self._scope = Scope(module.meaning)
        self._body = Statements(tokens, self._scope, module.prelude)
        self._emit = self._body.output.append

    def output(self) -> list[str]:
        return [*self._body.output, "\n"] if len(self._body.output) > 1 else []

    def read(self) -> Meaning:
        meaning = self._meaning()
        if not isinstance(meaning, Function) and self._tokens.next:
            self._tokens.expect(";")
        return meaning

    def _meaning(self) -> Meaning:
        tokens = self._tokens
        match tokens.take():
            case "const":
                _, value, glsl = self._body.definition("const")
                if glsl:
                    self._emit(f"{self._prelude.qualified(value.glsl, glsl)};")
                return value
            case "alias":
                tokens.name()
                tokens.expect("=")
                return self._body.read.type()
            case "struct":
                name = tokens.name()
                members = tuple(self._typed_name() for _ in tokens.listed("{", "}"))
                fields = "".join(f"{type.glsl} {identifier(each)}; " for each, type in members)
                self._emit(f"struct {identifier(name)} {{ {fields}}};")
                return Struct(name, members)
            case "var":
                return self._variable()
            case "fn":
                return self._function()
            case "@" if tokens.next == "group":
                return self._binding()
            case "@" if tokens.next == "compute":
                return self._entry_point()
            case "@":
                raise UnportableError(f"the attribute '@{tokens.next}'")
            case other:
                raise UnportableError(f"a declaration that starts with '{other}'")

    def _typed_name(self) -> tuple[str, Type]:
        name = self._tokens.name()
        self._tokens.expect(":")
        return name, self._body.read.type()

    def _variable(self) -> Value:
        tokens = self._tokens
        space = tokens.take() if tokens.accept("<") else "handle"
        if space not in ("private", "workgroup"):
            raise UnportableError(f"a variable in the address space '{space}'")
        tokens.close_angle()
        if space == "private":
            _, value, glsl = self._body.definition("var", variable=tokens.next)
            self._emit(f"{glsl};")
            return value
        name, type = self._typed_name()
        self._emit(f"shared {type.glsl} {identifier(name)};")
        return Value(identifier(name), type, variable=name)

    def _binding(self) -> Value:
        tokens = self._tokens
        tokens.expect("group", "(", "0", ")", "@", "binding", "(")
        number = self._body.read.whole_number()
        tokens.expect(")", "var", "<", "storage", ",")
        writable = tokens.take() == "read_write"
        tokens.close_angle()
        name, type = self._typed_name()
        self._emit(
            f"layout(std430, binding = {number}) restrict {'' if writable else 'readonly '}"
            f"buffer Binding{number} {{ {type.glsl} {identifier(name)}; }};"
        )
        return Value(identifier(name), type, variable=name if writable else None)

    def _parameter(self) -> Value:
        name, type = self._typed_name()
        self._scope.declare(name, value := Value(identifier(name), type))
        return value

    def _function(self) -> Function:
        tokens, body = self._tokens, self._body
        name = tokens.name()
        parameters = [self._parameter() for _ in tokens.listed("(", ")")]
        body.result = body.read.type() if tokens.accept("->") else NOTHING
        listed = ", ".join(f"{each.type.glsl} {each.glsl}" for each in parameters)
        self._emit(f"{body.result.glsl} {identifier(name)}({listed}) ")
        if not body.block() and body.result != NOTHING:
            raise InvalidError(f"'{name}' can end without returning a value")
        return Function(tuple(each.type for each in parameters), body.result, self._scope.effects)

    def _entry_point(self) -> Function:
        tokens = self._tokens
        tokens.expect("compute", "@", "workgroup_size", "(")
        lanes = self._body.read.whole_number()
        tokens.expect(")", "fn", "main")
        self._emit(f"layout(local_size_x = {lanes}) in; void main() {{ ")
        for _ in tokens.listed("(", ")"):
            tokens.expect("@", "builtin", "(")
            if (builtin := tokens.take()) not in _BUILTINS:
                raise UnportableError(f"the built-in value '{builtin}'")
            tokens.expect(")")
            value = self._parameter()
            self._emit(f"{value.type.glsl} {value.glsl} = {_BUILTINS[builtin]}; ")
        self._body.block()
        self._emit(" }")
        return Function((), NOTHING, self._scope.effects)
