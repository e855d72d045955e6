"""One-hot symbols, with table lookups and array accesses on them."""

from random import Random

from research.sat_generators.encoding import Encoding

Symbol = list[int]
Table = dict[tuple[int, ...], int]


class SymbolEncoding(Encoding):
    """An encoding whose one-hot symbols share a randomly chosen at-most-one `style`."""

    def __init__(self, rng: Random) -> None:
        super().__init__()
        self.style = rng.choice(["pairwise", "pairwise", "ladder", "multivalued"])

    def add_symbol(self, size: int, planted: int) -> Symbol:
        return [-literal for (literal,) in self.add_domain(self.style, size, planted)]

    def decode_symbol(self, symbol: Symbol) -> int:
        """Return the planted value of `symbol`."""
        return list(map(self.get_value, symbol)).index(1)

    def fix_symbols(self, *symbols: Symbol) -> None:
        for symbol in symbols:
            self.fix_planted_values(symbol)

    def add_witness(self, *literals: int) -> int:
        """Return a variable that implies all `literals`: one direction of an AND gate."""
        variable = self.add_variable(all(map(self.get_value, literals)))
        self.clauses += [[-variable, literal] for literal in literals]
        return variable

    def add_lookup(self, size: int, table: Table, *keys: Symbol) -> Symbol:
        """Return a symbol equal to `table[keys]`, with one clause per row of `table`."""
        entry = self.add_symbol(size, table[tuple(map(self.decode_symbol, keys))])
        for row, value in table.items():
            self.add_clause(*(-key[i] for key, i in zip(keys, row, strict=True)), entry[value])
        return entry

    def copy_symbol(self, source: Symbol, target: Symbol, *guard: int) -> None:
        """Require that `target` has the value of `source` unless a `guard` literal is true."""
        self.clauses += [[*guard, -a, b] for a, b in zip(source, target, strict=True)]

    def add_array_read(self, index: Symbol, array: list[Symbol]) -> Symbol:
        """Return a symbol equal to `array[index]`."""
        planted = self.decode_symbol(array[self.decode_symbol(index)])
        result = self.add_symbol(len(array[0]), planted)
        for selector, element in zip(index, array, strict=True):
            self.copy_symbol(element, result, -selector)
        return result

    def add_array_write(self, index: Symbol, value: Symbol, array: list[Symbol]) -> list[Symbol]:
        """Return the symbols of `array` after the assignment `array[index] = value`."""
        result = []
        for selector, element in zip(index, array, strict=True):
            planted = self.decode_symbol(value if self.get_value(selector) else element)
            result.append(self.add_symbol(len(element), planted))
            self.copy_symbol(value, result[-1], -selector)
            self.copy_symbol(element, result[-1], selector)
        return result
