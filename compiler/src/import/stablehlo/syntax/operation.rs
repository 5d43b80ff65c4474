//! The grammar of modules, functions, regions and operations.

use super::{
    Argument, Attribute, Attributes, Cursor, Declared, Function, Module, Operation, Position,
    Region, Use,
};
use crate::{
    Result,
    error::error,
    import::extent::{self, Bulk},
    list::{IntoList, MapEach},
};

pub(super) struct Parser<'a> {
    cursor: Cursor<'a>,
    module: Module<'a>,
    /// Operations begun so far.
    count: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            cursor: Cursor::new(text, Position { line: 1, column: 1 }),
            module: Module::default(),
            count: 0,
        }
    }

    pub fn file(mut self) -> Result<Module<'a>> {
        while !self.cursor.rest().is_empty() {
            match self.cursor.peek() {
                b'#' | b'!' => self.alias()?,
                b'{' => self.resources()?,
                _ if self.at_declaration() => drop(self.operation()?),
                _ => return Err(self.cursor.expected("`module` or `func.func`")),
            }
        }
        Ok(self.module)
    }

    fn at_declaration(&self) -> bool {
        let word = self.cursor.clone().word("");
        matches!(word, Ok("module" | "builtin.module" | "func.func"))
    }

    /// `#name = value`
    fn alias(&mut self) -> Result<()> {
        let start = self.cursor.rest();
        self.cursor.take(1);
        let length = self.cursor.word("an alias")?.len();
        self.cursor.expect("=")?;
        if !self.cursor.rest().starts_with("loc(") {
            return self.cursor.attribute().map(drop);
        }
        let entry = start.get(..=length).zip(self.cursor.location()?);
        self.module.locations.extend(entry);
        Ok(())
    }

    /// `{-# dialect_resources: { builtin: { name: "0x.." } } #-}`
    fn resources(&mut self) -> Result<()> {
        self.cursor.expect("{-#")?;
        while !self.cursor.eat("#-}") {
            if ["{", "}", ","].iter().any(|mark| self.cursor.eat(mark)) {
                continue;
            }
            let name = self.cursor.word("a resource's name")?;
            self.cursor.expect(":")?;
            if self.cursor.peek() != b'{' {
                let place = self.cursor.place();
                let data = match self.cursor.peek() {
                    b'"' => self.cursor.string()?,
                    _ => self.cursor.word("a resource")?,
                };
                if self.module.resources.insert(name, data).is_some() {
                    return Err(error!("{place}: the resource {name:?} is defined twice"));
                }
            }
        }
        Ok(())
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let (results, place) = (self.result_names()?, self.cursor.place());
        extent::check_operators(self.count + 1).map_err(|error| error.at(place))?;
        let (is_generic, before) = (self.cursor.peek() == b'"', self.cursor.bulk());
        let name = match self.cursor.word("an operation")? {
            "call" => "func.call",
            "return" => "func.return",
            name => name,
        };
        let mut operation = Operation::new(name, place, self.count);
        operation.results = results;
        self.count += 1;
        match operation.name {
            "func.func" if is_generic => self.generic_function(&mut operation, before)?,
            _ if is_generic => self.generic(&mut operation)?,
            "module" | "builtin.module" => self.pretty_module()?,
            "func.func" => self.pretty_function(place, before)?,
            "stablehlo.while" => self.pretty_while(&mut operation)?,
            "stablehlo.reduce" => self.pretty_reduce(&mut operation)?,
            _ => self.pretty(&mut operation)?,
        }
        if let Some(repeated) = operation.attributes.repeated_name() {
            return Err(error!("{place} ({name}): its attribute `{repeated}` is given twice"));
        }
        self.cursor.location()?;
        Ok(operation)
    }

    /// `%a, %b:2 =`, if it is next.
    fn result_names(&mut self) -> Result<Vec<(&'a str, usize)>> {
        let (cursor, mut results) = (&mut self.cursor, Vec::new());
        while cursor.peek() == b'%' {
            let name = cursor.value()?.name;
            results.push((name, if cursor.eat(":") { cursor.whole_number()? } else { 1 }));
            if !cursor.eat(",") {
                cursor.expect("=")?;
                break;
            }
        }
        Ok(results)
    }

    fn generic(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.operands = self.cursor.list(["(", ")"], Cursor::value)?;
        if self.cursor.peek() == b'<' {
            operation.attributes.0.push(self.cursor.entry()?);
        }
        if self.cursor.peek() == b'(' {
            self.cursor.open("(")?;
            operation.regions.push(self.region(Vec::new())?);
            while self.cursor.list_continues(")")? {
                operation.regions.push(self.region(Vec::new())?);
            }
        }
        operation.attributes.0.extend(self.cursor.dictionary()?.0);
        self.cursor.expect(":")?;
        operation.types = self.cursor.signature()?;
        Ok(())
    }

    fn generic_function(&mut self, operation: &mut Operation<'a>, before: Bulk) -> Result<()> {
        self.generic(operation)?;
        let word = |name| operation.attributes.get(&[name]).and_then(Attribute::word);
        let name = word("sym_name").unwrap_or_default();
        let is_public = word("sym_visibility").is_none_or(|visibility| visibility == "public");
        let results = operation.attributes.get(&["res_attrs"]);
        let results = results.map_or(&[][..], Attribute::items).iter();
        let results = results.map(|result| match result {
            Attribute::Dictionary(attributes) => result_name(attributes),
            _ => None,
        });
        let function = Function {
            place: operation.place,
            is_public,
            result_names: results.into_list(),
            body: operation.regions.pop().unwrap_or_default(),
            bulk: self.cursor.bulk().since(before),
        };
        self.define(name, function)
    }

    fn pretty_module(&mut self) -> Result<()> {
        if self.cursor.eat("@") {
            self.cursor.word("the module's name")?;
        }
        self.keyword_attributes()?;
        self.region(Vec::new()).map(drop)
    }

    fn pretty_function(&mut self, place: Position, before: Bulk) -> Result<()> {
        let cursor = &mut self.cursor;
        let is_public = cursor.eat_word("public") || !cursor.eat_word("private");
        cursor.expect("@")?;
        let name = cursor.word("the function's name")?;
        let arguments = cursor.list(["(", ")"], Cursor::argument)?;
        let result_names = match (cursor.eat("->"), cursor.peek()) {
            (false, _) => Vec::new(),
            (true, b'(') => cursor.list(["(", ")"], |cursor| {
                cursor.declared()?;
                Ok(result_name(&cursor.dictionary()?))
            })?,
            (true, _) => cursor.declared().map(|_| Vec::new())?,
        };
        self.keyword_attributes()?;
        let (body, bulk) = (self.region(arguments)?, self.cursor.bulk().since(before));
        self.define(name, Function { place, is_public, body, result_names, bulk })
    }

    fn define(&mut self, name: &'a str, function: Function<'a>) -> Result<()> {
        let place = function.place;
        match self.module.functions.insert(name, function) {
            Some(first) => Err(error!("{place}: @{name} is defined at {} too", first.place)),
            None => Ok(()),
        }
    }

    fn keyword_attributes(&mut self) -> Result<()> {
        if self.cursor.eat_word("attributes") {
            self.cursor.dictionary()?;
        }
        Ok(())
    }

    /// `(%i = %start, ..) : types cond {..} do {..}`
    fn pretty_while(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let pairs = self.cursor.list(["(", ")"], |cursor| {
            let name = cursor.value()?.name;
            cursor.expect("=")?;
            Ok((name, cursor.value()?))
        })?;
        operation.operands = pairs.iter().map(|pair| pair.1).into_list();
        if self.cursor.eat(":") {
            operation.types = self.cursor.signature()?;
        }
        self.keyword_attributes()?;
        for keyword in ["cond", "do"] {
            self.cursor.expect(keyword)?;
            let arguments = pairs.iter().zip(&operation.types);
            let arguments = arguments.map(|(pair, ty)| Argument::new(pair.0, ty.clone()));
            operation.regions.push(self.region(arguments.into_list())?);
        }
        Ok(())
    }

    /// `(%x init: %a), .. applies op across ..`, or with `reducer(%a, %x) .. {..}` at the end.
    fn pretty_reduce(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let (cursor, mut initial) = (&mut self.cursor, Vec::new());
        while cursor.eat("(") {
            operation.operands.push(cursor.value()?);
            cursor.expect("init")?;
            cursor.expect(":")?;
            initial.push(cursor.value()?);
            cursor.expect(")")?;
            cursor.eat(",");
        }
        operation.operands.extend(initial);
        let applied = match cursor.eat_word("applies") {
            true => Some(cursor.word("an operation")?),
            false => None,
        };
        self.pretty(operation)?;
        let region = match applied {
            Some(name) => Region::applying(name, operation),
            None => self.reducer()?,
        };
        operation.regions.push(region);
        Ok(())
    }

    /// The syntax pairs each accumulator with its element, but the accumulators all come first.
    fn reducer(&mut self) -> Result<Region<'a>> {
        self.cursor.expect("reducer")?;
        let (mut accumulators, mut elements) = (Vec::new(), Vec::new());
        while self.cursor.peek() == b'(' {
            let mut pair = self.cursor.list(["(", ")"], Cursor::argument)?.into_iter();
            accumulators.extend(pair.next());
            elements.extend(pair);
        }
        accumulators.extend(elements);
        self.region(accumulators)
    }

    /// Operands and attributes in any order, up to the types.
    fn pretty(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let cursor = &mut self.cursor;
        let has_values = |op: &Operation| !op.results.is_empty() || !op.operands.is_empty();
        // Only an operation without values can lack types, and then its line ends it.
        while has_values(operation) || cursor.place().line == operation.place.line {
            match cursor.peek() {
                b':' => break,
                b'}' if !has_values(operation) => return Ok(()),
                b'%' => operation.operands.push(cursor.value()?),
                b',' | b'(' | b')' => drop(cursor.take(1)),
                b'[' if operation.name == "stablehlo.slice" => {
                    operation.attributes.0.extend(cursor.ranges()?);
                }
                _ => operation.attributes.0.push(cursor.entry()?),
            }
            if let Some(("", Attribute::Dense { ty, .. })) = operation.attributes.0.last() {
                operation.types = vec![ty.clone()];
                return Ok(());
            }
        }
        if cursor.eat(":") {
            operation.types = cursor.signature()?;
        }
        Ok(())
    }

    fn region(&mut self, mut arguments: Vec<Argument<'a>>) -> Result<Region<'a>> {
        self.cursor.open("{")?;
        if self.cursor.eat("^") {
            self.cursor.word("a block's name")?;
            if self.cursor.peek() == b'(' {
                arguments = self.cursor.list(["(", ")"], Cursor::argument)?;
            }
            self.cursor.expect(":")?;
        }
        let mut operations = Vec::new();
        while !self.cursor.close("}") {
            operations.push(self.operation()?);
        }
        let returns =
            |last: &mut Operation| matches!(last.name, "func.return" | "stablehlo.return");
        let exit = operations.pop_if(returns);
        let region = Region::new(arguments, operations, exit);
        region.captures.iter().try_for_each(|used| self.cursor.count_part(used.name))?;
        Ok(region)
    }
}

fn result_name<'a>(attributes: &Attributes<'a>) -> Option<&'a str> {
    attributes.get(&["jax.result_info"])?.word()
}

impl<'a> Argument<'a> {
    fn new(name: &'a str, ty: Declared<'a>) -> Self {
        Self { name, ty, location: None }
    }
}

impl<'a> Region<'a> {
    /// The body that `reduce` leaves out when it only applies the operation `name`.
    fn applying(name: &'a str, reduce: &Operation<'a>) -> Self {
        let used = |name| Use { name, number: 0 };
        let scalar = reduce.result_types().first().map(Declared::scalar);
        let argument = |name| Some(Argument::new(name, scalar.clone()?));
        let [mut step, mut exit] = [name, "stablehlo.return"]
            .map_each(|name| Operation::new(name, reduce.place, reduce.index));
        (step.results, step.operands) = (vec![("result", 1)], vec![used("a"), used("b")]);
        step.types.extend(scalar.clone());
        exit.operands = vec![used("result")];
        let arguments = ["a", "b"].into_iter().filter_map(argument).into_list();
        Self::new(arguments, vec![step], Some(exit))
    }
}

impl<'a> Cursor<'a> {
    fn value(&mut self) -> Result<Use<'a>> {
        self.expect("%")?;
        let name = self.word("a value's name")?;
        let number = if self.eat("#") { self.whole_number()? } else { 0 };
        Ok(Use { name, number })
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
        let name = self.value()?.name;
        self.expect(":")?;
        let ty = self.declared()?;
        self.dictionary()?;
        let location = self.location()?;
        Ok(Argument { name, ty, location })
    }

    /// `[start:limit:stride, ..]`, as the three attributes of the generic syntax.
    fn ranges(&mut self) -> Result<[(&'a str, Attribute<'a>); 3]> {
        let ranges = self.list(["[", "]"], |cursor| {
            let start = cursor.word("a start")?;
            cursor.expect(":")?;
            let limit = cursor.word("a limit")?;
            let stride = if cursor.eat(":") { cursor.word("a stride")? } else { "1" };
            Ok([start, limit, stride])
        })?;
        let column = |n: usize| ranges.iter().map(move |range| Attribute::Word(range[n]));
        let names = [("start_indices", 0), ("limit_indices", 1), ("strides", 2)];
        Ok(names.map(|(name, n)| (name, Attribute::List(column(n).into_list()))))
    }
}
