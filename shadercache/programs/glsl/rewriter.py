"""Declarations and statements, from WGSL tokens to GLSL text."""

from functools import lru_cache

from shadercache.programs.glsl.expressions import Expressions, binary, identifier
from shadercache.programs.glsl.overloads import overloads_for
from shadercache.programs.glsl.tokens import Tokens

_BUILTINS = {
    "global_invocation_id": "gl_GlobalInvocationID",
    "local_invocation_id": "gl_LocalInvocationID",
    "local_invocation_index": "gl_LocalInvocationIndex",
    "num_workgroups": "gl_NumWorkGroups",
    "workgroup_id": "gl_WorkGroupID",
}
_COMPOUND = {f"{symbol}=": symbol for symbol in ("<<", ">>", *"+-*/%&|^")}


@lru_cache(maxsize=256)
def to_glsl(wgsl: str) -> str:
    body = _Rewriter(wgsl).module()
    return f"#version 430\n{overloads_for(body)}#line 1\n{body}\n"


class _Rewriter:
    def __init__(self, wgsl: str) -> None:
        self._tokens = Tokens(wgsl)
        self._read = Expressions(self._tokens)
        self._output: list[str] = []
        self._emit = self._output.append
        self._line = 1

    def module(self) -> str:
        while self._tokens.next:
            self._keep_line()
            self._declaration()
        return "".join(self._output)

    def _keep_line(self, depth: int = 0) -> None:
        if self._tokens.line > self._line:
            self._emit("\n" * (self._tokens.line - self._line) + "    " * depth)
            self._line = self._tokens.line

    def _declaration(self) -> None:
        tokens = self._tokens
        match tokens.take():
            case "const":
                self._emit(f"const {self._definition()};")
                tokens.expect(";")
            case "alias":
                name = tokens.take()
                tokens.expect("=")
                self._read.types[name] = self._read.type()
                tokens.expect(";")
            case "struct":
                name = tokens.take()
                members = "".join(f"{member}; " for member in self._typed_names("{", "}"))
                self._read.types[name] = identifier(name)
                self._emit(f"struct {identifier(name)} {{ {members}}};")
            case "var" if tokens.next == "<":
                tokens.expect("<", "workgroup")
                tokens.close_angle()
                self._emit(f"shared {self._typed_name()};")
                tokens.expect(";")
            case "fn":
                self._function()
            case "@" if tokens.next == "group":
                self._binding()
            case "@" if tokens.next == "compute":
                self._entry_point()
            case other:
                tokens.reject(f"a declaration that starts with '{other}'")

    def _binding(self) -> None:
        tokens = self._tokens
        tokens.expect("group", "(", "0", ")", "@", "binding", "(")
        number = tokens.take()
        tokens.expect(")", "var", "<", "storage", ",")
        access = "readonly " if tokens.take() == "read" else ""
        tokens.close_angle()
        layout = f"layout(std430, binding = {number})"
        self._emit(f"{layout} restrict {access}buffer Binding{number} {{ {self._typed_name()}; }};")
        tokens.expect(";")

    def _function(self) -> None:
        name = self._tokens.take()
        parameters = ", ".join(self._typed_names("(", ")"))
        result = self._read.type() if self._tokens.accept("->") else "void"
        self._read.functions[name] = identifier(name)
        self._emit(f"{result} {identifier(name)}({parameters}) ")
        self._block(0)

    def _entry_point(self) -> None:
        tokens = self._tokens
        tokens.expect("compute", "@", "workgroup_size", "(")
        # GLSL 430 takes only a literal here.
        self._emit(f"layout(local_size_x = {tokens.take()}) in; void main() {{ ")
        tokens.expect(")", "fn", "main", "(")
        while not tokens.accept(")"):
            tokens.expect("@", "builtin", "(")
            builtin = tokens.take()
            if builtin not in _BUILTINS:
                tokens.reject(f"the built-in value '{builtin}'")
            tokens.expect(")")
            self._emit(f"{self._typed_name()} = {_BUILTINS[builtin]}; ")
            tokens.accept(",")
        self._block(0)
        self._emit(" }")

    def _typed_name(self) -> str:
        name = self._tokens.take()
        if not self._tokens.accept(":"):
            self._tokens.reject(f"'{name}' does not state its type")
        return f"{self._read.type()} {identifier(name)}"

    def _typed_names(self, opening: str, closing: str) -> list[str]:
        self._tokens.expect(opening)
        names = []
        while not self._tokens.accept(closing):
            names.append(self._typed_name())
            self._tokens.accept(",")
        return names

    def _definition(self) -> str:
        typed_name = self._typed_name()
        if not self._tokens.accept("="):
            self._tokens.reject("a variable without a value, which only WGSL would set to zero")
        return f"{typed_name} = {self._read.expression()}"

    def _block(self, depth: int) -> None:
        self._tokens.expect("{")
        self._emit("{")
        while self._tokens.next != "}":
            self._keep_line(depth + 1)
            self._statement(depth + 1)
        self._keep_line(depth)
        self._emit(self._tokens.take())

    def _statement(self, depth: int) -> None:
        tokens, read = self._tokens, self._read
        if tokens.next in ("if", "while"):
            self._emit(f"{tokens.take()} ({read.expression()}) ")
            self._block(depth)
            if tokens.accept("else"):
                self._emit(" else ")
                self._statement(depth)
        elif tokens.next == "{":
            self._block(depth)
        elif tokens.accept("loop"):
            self._emit("while (true) ")
            self._block(depth)
        elif tokens.accept("for"):
            tokens.expect("(")
            first = self._simple_statement(";")
            condition = read.expression()
            tokens.expect(";")
            self._emit(f"for ({first}; {condition}; {self._simple_statement(')')}) ")
            self._block(depth)
        elif tokens.accept("switch"):
            self._switch(depth)
        else:
            self._emit(f"{self._simple_statement(';')};")

    def _switch(self, depth: int) -> None:
        tokens = self._tokens
        self._emit(f"switch ({self._read.expression()}) {{")
        tokens.expect("{")
        while not tokens.accept("}"):
            self._keep_line(depth + 1)
            if tokens.accept("default"):
                self._emit("default: ")
            else:
                tokens.expect("case")
                self._emit(f"case {self._read.expression()}: ")
            tokens.accept(":")
            self._block(depth + 1)
            self._emit(" break;")
        self._emit(" }")

    def _simple_statement(self, end: str) -> str:
        tokens, read = self._tokens, self._read
        if tokens.accept("let") or tokens.accept("var"):
            text = self._definition()
        elif tokens.accept("return"):
            text = "return" if tokens.next == end else f"return {read.expression()}"
        elif tokens.next in ("break", "continue"):
            text = tokens.take()
        else:
            text = read.expression()
            if tokens.next in ("++", "--"):
                text += tokens.take()
            elif tokens.accept("="):
                text += f" = {read.expression()}"
            elif tokens.next in _COMPOUND:
                symbol = _COMPOUND[tokens.take()]
                text += f" = {binary(text, symbol, read.expression())}"
        tokens.expect(end)
        return text
