//! The Rust for a loop nest.
//!
//! Each operand is a fixed array in the arena, indexed by counters with constant bounds, so the
//! optimiser can see that indices are in range. An operand in a line buffer is indexed by the row
//! within the band, `j`, rather than by the row itself. [`fences`] bound the stack.

mod fences;

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{number, scalar, signed};
use crate::{
    Math,
    ir::ElementType,
    kernels::Weights,
    list::{IntoList, MapEach},
    lower::{Access, nest::*},
    memory::{Place, PlannedCall},
};

/// The body of `fn(arena, step, rows)`.
pub(super) fn body(
    nest: &Nest,
    call: &PlannedCall,
    weights: &mut Weights,
    math: Math,
) -> TokenStream {
    let writer = Writer { nest, call, math };
    let arrays = (!has_loop(&nest.body)).then(|| writer.arrays_of(&nest.body));
    let tables = nest.tables.iter().enumerate().map(|(index, table)| {
        let name = source_name(Source::Table(index));
        let data = weights.store(table.bytes().to_vec());
        let (element, count) = (scalar::stored(table.element()), number(table.count()));
        quote!(let #name = #data.table::<#element, #count>();)
    });
    let (row, rows) = (counter_name(ROW), number(nest.rows));
    let statements = writer.loop_body(ROW, &nest.body);
    let in_band = writer.is_streamed().then(|| {
        let [wait, band, last] =
            [call.lead.unsigned_abs(), call.band, call.band - 1].map_each(number);
        quote!(let j = rt::min((row + #wait).wrapping_sub(step * #band), #last) as isize;)
    });
    quote! {
        let arena = arena.share();
        #arrays
        #(#tables)*
        for row in rows.start..rt::min(rows.end, #rows) {
            let #row = row as isize;
            #in_band
            #statements
        }
    }
}

struct Writer<'a> {
    nest: &'a Nest,
    call: &'a PlannedCall,
    math: Math,
}

impl Writer<'_> {
    fn is_streamed(&self) -> bool {
        self.call.reads.iter().chain(&self.call.writes).any(|place| place.drift > 0)
    }

    fn operand(&self, source: Source) -> (Access, Place, ElementType) {
        match source {
            Source::Read(index) => {
                (self.nest.reads[index], self.call.reads[index], self.nest.read_elements[index])
            }
            _ => (self.nest.write, self.call.writes[0], self.nest.element),
        }
    }

    fn array(&self, source: Source) -> TokenStream {
        let (access, place, element) = self.operand(source);
        let Access { view, pitch, low, high, .. } = access;
        let (offset, bytes) = if place.drift == 0 {
            (place.offset(), view.bytes)
        } else {
            let offset = place.origin + self.call.lead * pitch as isize + low;
            (offset as usize, (self.call.band - 1) * pitch + (high - low) as usize)
        };
        let (name, stored) = (source_name(source), scalar::stored(element));
        let [offset, count] = [offset, bytes / element.size()].map_each(number);
        quote!(let #name = arena.cells::<#stored, #offset, #count>();)
    }

    /// `index`, into the array that stands for `source`.
    fn subscript(&self, source: Source, index: &Index) -> TokenStream {
        let (access, place, element) = self.operand(source);
        if place.drift == 0 || matches!(source, Source::Table(_)) {
            return affine(index, &counter_name(ROW));
        }
        let (size, j) = (element.size() as isize, format_ident!("j"));
        let (index, pitch) = (index.clone() - access.low / size, access.pitch as isize / size);
        if index.factor(ROW) == pitch {
            return affine(&index, &j);
        }
        // A gather picks among all the operand's rows, of which those before this band have gone.
        let (rest, pitch) = (index - Index::from(ROW) * pitch, signed(pitch));
        let rest = affine(&rest, &counter_name(ROW));
        quote!(#rest + #j * #pitch)
    }

    /// One trip of a loop. Only an innermost loop may keep anything in registers between trips.
    fn loop_body(&self, counter: Counter, statements: &[Statement]) -> TokenStream {
        let block = self.block(counter, statements);
        if !has_loop(statements) {
            return block;
        }
        let arrays = self.arrays_of(statements);
        quote!(let arena = arena.afresh(); #arrays #block)
    }

    /// The arrays in the arena that `statements` use.
    fn arrays_of(&self, statements: &[Statement]) -> TokenStream {
        let mut sources = BTreeSet::new();
        visit(statements, &mut |statement| match statement {
            Statement::Let { value: Expression::Load(Source::Table(_), _), .. } => {}
            Statement::Let { value: Expression::Load(source, _), .. } => {
                _ = sources.insert(*source)
            }
            Statement::Store(..) => _ = sources.insert(Source::Output),
            _ => {}
        });
        sources.into_iter().map(|source| self.array(source)).collect()
    }

    /// `within` is the counter of the nearest loop around them.
    fn block(&self, within: Counter, statements: &[Statement]) -> TokenStream {
        let stretch = |(is_fenced, statements): (bool, &[Statement])| {
            let fence = is_fenced.then(|| self.fence(within, statements));
            let statements = statements.iter().map(|statement| self.statement(within, statement));
            quote!(#fence #(#statements)*)
        };
        fences::stretches(within, statements).into_iter().map(stretch).collect()
    }

    /// Makes the optimiser forget the arena and the counters from which `statements` take indices.
    fn fence(&self, within: Counter, statements: &[Statement]) -> TokenStream {
        let mut counters = fences::outer_counters(statements);
        if has_loop(&statements[..1]) {
            // Nothing that depends on it can move out of its loop, and stepping it is cheap.
            counters.remove(&within);
        }
        let in_band = (counters.contains(&ROW) && self.is_streamed())
            .then(|| (format_ident!("j"), [0, self.call.band as isize - 1]));
        let named = counters.into_iter().map(|it| (counter_name(it), self.nest.ranges[it.0]));
        let forget = |(name, bounds): (Ident, [isize; 2])| {
            let [least, greatest] = bounds.map_each(signed);
            (bounds[0] < bounds[1])
                .then(|| quote!(let #name = arena.forget(#name, #least, #greatest);))
        };
        let (counters, arrays) = (named.chain(in_band).map(forget), self.arrays_of(statements));
        quote!(let arena = arena.afresh(); #arrays #(#counters)*)
    }

    fn statement(&self, within: Counter, statement: &Statement) -> TokenStream {
        match statement {
            Statement::Let { local, mutable, value } => {
                let mutable = mutable.then(|| quote!(mut));
                let (name, value) = (local_name(*local), self.expression(value));
                quote!(let #mutable #name = #value;)
            }
            Statement::Assign(pairs) => {
                let (variables, values): (Vec<_>, Vec<_>) =
                    pairs.iter().map(|pair| (local_name(pair.0), local_name(pair.1))).unzip();
                if pairs.len() == 1 {
                    quote!(#(#variables = #values;)*)
                } else {
                    quote!((#(#variables),*) = (#(#values),*);)
                }
            }
            Statement::Derive(counter, how) => {
                let (name, value) = (counter_name(*counter), derived(how));
                quote!(let #name = #value;)
            }
            Statement::For { counter, count, body } => {
                let (name, count) = (counter_name(*counter), number(*count));
                let body = self.loop_body(*counter, body);
                quote!(for #name in 0isize..#count { #body })
            }
            Statement::If { non_negative, body } => {
                let tests = non_negative.iter().map(|index| {
                    let terms = affine(&(index.clone() - index.constant), &counter_name(ROW));
                    let bound = signed(-index.constant);
                    quote!(#terms >= #bound)
                });
                let body = self.block(within, body);
                quote!(if #(#tests)&&* { #body })
            }
            Statement::Store(index, value) => {
                let (index, value) = (self.subscript(Source::Output, index), local_name(*value));
                let cast = (self.nest.element == ElementType::Bool).then(|| quote!(as u8));
                quote!(output.set(#index, #value #cast);)
            }
        }
    }

    fn expression(&self, expression: &Expression) -> TokenStream {
        match expression {
            Expression::Literal(value, element) => scalar::literal(*value, *element),
            Expression::Local(local) => {
                let name = local_name(*local);
                quote!(#name)
            }
            Expression::Load(source, index) => {
                let element = match source {
                    Source::Table(table) => self.nest.tables[*table].element(),
                    _ => self.operand(*source).2,
                };
                let (name, index) = (source_name(*source), self.subscript(*source, index));
                let test = (element == ElementType::Bool).then(|| quote!(!= 0));
                quote!(#name.get(#index) #test)
            }
            Expression::Index(index, element) => {
                let index = affine(index, &counter_name(ROW));
                scalar::convert(&quote!(((#index) as i32)), ElementType::I32, *element)
            }
            Expression::Apply(op, arguments, element) => {
                let arguments: Vec<_> = arguments.iter().copied().map(local_name).into_list();
                scalar::apply(op, &arguments, *element, self.math)
            }
        }
    }
}

fn derived(how: &Derived) -> TokenStream {
    match how {
        Derived::Quotient(index, divisor) | Derived::Remainder(index, divisor) => {
            let operator = if matches!(how, Derived::Quotient(..)) { quote!(/) } else { quote!(%) };
            let (index, divisor) = (affine(index, &counter_name(ROW)), number(*divisor));
            quote!(((#index) as usize #operator #divisor) as isize)
        }
        Derived::Clamped(local, element, bounds) => {
            let (name, [least, greatest]) = (local_name(*local), bounds.map(signed));
            match element {
                ElementType::U32 | ElementType::U64 => quote!(rt::min(#name, #greatest) as isize),
                ElementType::I64 => quote!(rt::min(rt::max(#name, #least), #greatest) as isize),
                _ => quote!(rt::min(rt::max(#name as isize, #least), #greatest)),
            }
        }
    }
}

/// `index` as a sum, with `row` standing for the outermost counter.
fn affine(index: &Index, row: &Ident) -> TokenStream {
    let mut sum = TokenStream::new();
    let mut add = |is_negative: bool, term: TokenStream| match (is_negative, sum.is_empty()) {
        (true, _) => sum.extend(quote!(- #term)),
        (false, true) => sum.extend(term),
        (false, false) => sum.extend(quote!(+ #term)),
    };
    for &(counter, factor) in &index.terms {
        let name = if counter == ROW { row.clone() } else { counter_name(counter) };
        let size = number(factor.unsigned_abs());
        add(factor < 0, if factor.abs() == 1 { quote!(#name) } else { quote!(#name * #size) });
    }
    if index.constant != 0 || index.terms.is_empty() {
        let size = number(index.constant.unsigned_abs());
        add(index.constant < 0, quote!(#size));
    }
    sum
}

fn counter_name(counter: Counter) -> Ident {
    format_ident!("n{}", counter.0)
}

fn local_name(local: Local) -> Ident {
    format_ident!("v{}", local.0)
}

fn source_name(source: Source) -> Ident {
    match source {
        Source::Read(index) => format_ident!("operand{index}"),
        Source::Table(index) => format_ident!("table{index}"),
        Source::Output => format_ident!("output"),
    }
}
