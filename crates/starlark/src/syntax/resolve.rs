//! Gives every name its slot.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ast::{Binding, Capture, Clause, Code, Comprehension, Expr, ExprKind, Layout, Name, Parameters, Stmt};
use super::{Parsed, Source, refuse};
use crate::{Value, did_you_mean};

/// The names that a file can use without binding them.
pub(crate) struct Predeclared<'a> {
    pub get: &'a dyn Fn(&str) -> Option<Value>,
    pub names: &'a dyn Fn() -> Vec<String>,
}

/// A file that is ready to run.
pub(crate) struct Program {
    pub code: Rc<Code>,
    pub slots: usize,
    pub exports: Vec<(Rc<str>, usize)>,
}

type Slots = FxHashMap<Rc<str>, usize>;

/// The module-level names. Those that `load` binds hide the others.
#[derive(Default)]
struct ModuleNames {
    globals: Slots,
    loaded: Slots,
}

impl ModuleNames {
    fn len(&self) -> usize {
        self.globals.len() + self.loaded.len()
    }

    fn get(&self, name: &str) -> Option<Binding> {
        let loaded = self.loaded.get(name).map(|slot| Binding::Loaded(*slot));
        loaded.or_else(|| self.globals.get(name).map(|slot| Binding::Global(*slot)))
    }

    fn bind(&mut self, name: &Name, by_load: bool) {
        let next = self.len();
        let names = if by_load || self.loaded.contains_key(&name.text) { &mut self.loaded } else { &mut self.globals };
        names.entry(name.text.clone()).or_insert(next);
    }
}

/// A function that is being resolved, or the top level.
#[derive(Default)]
struct Scope {
    /// The function's own variables, then those of each open comprehension.
    blocks: Vec<Slots>,
    layout: Layout,
}

impl Scope {
    fn declare(&mut self, block: &mut Slots, name: &Rc<str>) {
        block.entry(name.clone()).or_insert_with(|| self.new_slot());
    }

    fn new_slot(&mut self) -> usize {
        self.layout.slots += 1;
        self.layout.slots - 1
    }
}

struct Resolver<'a> {
    predeclared: &'a Predeclared<'a>,
    /// What functions and comprehensions see: every name that the file binds.
    whole: ModuleNames,
    /// What top-level statements see: the names bound above them. That lets `x = x()` call a predeclared `x`.
    above: ModuleNames,
    scopes: Vec<Scope>,
}

pub(super) fn resolve(source: &Rc<Source>, body: Vec<Stmt>, predeclared: &Predeclared<'_>) -> Parsed<Program> {
    let mut whole = ModuleNames::default();
    bound_by(&body, &mut |name, by_load| whole.bind(name, by_load));
    let mut resolver = Resolver { predeclared, whole, above: ModuleNames::default(), scopes: vec![Scope::default()] };
    resolver.block(&body)?;
    let code = Code::new("<toplevel>".into(), source, Parameters::default(), body);
    resolver.close(&code);
    Ok(Program { code, slots: resolver.whole.len(), exports: resolver.whole.globals.into_iter().collect() })
}

/// Visits the names that statements bind, in the order in which [`Resolver::block`] meets them.
fn bound_by(body: &[Stmt], visit: &mut dyn FnMut(&Name, bool)) {
    for statement in body {
        match statement {
            Stmt::Assign { target, .. } | Stmt::Augmented { target, .. } => names_in(target, visit),
            Stmt::Def(name, _) => visit(name, false),
            Stmt::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| body).chain([otherwise]).for_each(|body| bound_by(body, visit));
            }
            Stmt::For { target, body, .. } => {
                names_in(target, visit);
                bound_by(body, visit);
            }
            Stmt::While { body, .. } => bound_by(body, visit),
            Stmt::Load { names, .. } => names.iter().for_each(|(name, _)| visit(name, true)),
            Stmt::Expr(_) | Stmt::Return(_) | Stmt::Break | Stmt::Continue | Stmt::Pass => {}
        }
    }
}

fn names_in(target: &Expr, visit: &mut dyn FnMut(&Name, bool)) {
    match &target.kind {
        ExprKind::Name(name) => visit(name, false),
        ExprKind::List(parts) | ExprKind::Tuple(parts) => parts.iter().for_each(|part| names_in(part, visit)),
        _ => {}
    }
}

impl Resolver<'_> {
    fn at_top_level(&self) -> bool {
        matches!(&self.scopes[..], [only] if only.blocks.is_empty())
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the top level is closed last")
    }

    fn close(&mut self, code: &Code) {
        code.layout.get_or_init(|| self.scopes.pop().unwrap_or_default().layout);
    }

    /// The slot of a local variable in the function at `level`, captured from the enclosing ones if need be.
    fn local(&mut self, level: usize, name: &str) -> Option<usize> {
        if let Some(slot) = self.scopes[level].blocks.iter().rev().find_map(|block| block.get(name)) {
            return Some(*slot);
        }
        let outer = self.local(level.checked_sub(1)?, name)?;
        let scope = &mut self.scopes[level];
        let inner = scope.new_slot();
        scope.layout.captures.push(Capture { outer, inner });
        scope.blocks[0].insert(name.into(), inner);
        Some(inner)
    }

    fn name(&mut self, name: &Name) -> Parsed<()> {
        let local = self.local(self.scopes.len() - 1, &name.text).map(Binding::Local);
        let module = if self.at_top_level() { &self.above } else { &self.whole };
        let constant = || (self.predeclared.get)(&name.text).map(Binding::Constant);
        if let Some(binding) = local.or_else(|| module.get(&name.text)).or_else(constant) {
            name.binding.get_or_init(|| binding);
            return Ok(());
        }
        let blocks = self.scopes.iter().flat_map(|scope| &scope.blocks).chain([&module.globals, &module.loaded]);
        let known = blocks.flat_map(Slots::keys).map(|name| name.to_string()).chain((self.predeclared.names)());
        refuse(name.pos, format!("undefined: {}{}", name.text, did_you_mean(&name.text, "", known)))
    }

    fn bind(&mut self, name: &Name, by_load: bool) -> Parsed<()> {
        if self.at_top_level() {
            self.above.bind(name, by_load);
        }
        self.name(name)
    }

    fn target(&mut self, target: &Expr) -> Parsed<()> {
        match &target.kind {
            ExprKind::Name(name) => self.bind(name, false),
            ExprKind::List(parts) | ExprKind::Tuple(parts) => parts.iter().try_for_each(|part| self.target(part)),
            _ => self.expr(target),
        }
    }

    fn block(&mut self, body: &[Stmt]) -> Parsed<()> {
        for statement in body {
            match statement {
                Stmt::Expr(value) | Stmt::Return(Some(value)) => self.expr(value)?,
                Stmt::Assign { target, value, .. } | Stmt::Augmented { target, value, .. } => {
                    self.expr(value)?;
                    self.target(target)?;
                }
                Stmt::Def(name, code) => {
                    self.function(code)?;
                    self.bind(name, false)?;
                }
                Stmt::If { branches, otherwise } => {
                    for (condition, body) in branches {
                        self.expr(condition)?;
                        self.block(body)?;
                    }
                    self.block(otherwise)?;
                }
                Stmt::For { target, iterable, body } => {
                    self.expr(iterable)?;
                    self.target(target)?;
                    self.block(body)?;
                }
                Stmt::While { condition, body } => {
                    self.expr(condition)?;
                    self.block(body)?;
                }
                Stmt::Load { names, .. } => names.iter().try_for_each(|(name, _)| self.bind(name, true))?,
                Stmt::Return(None) | Stmt::Break | Stmt::Continue | Stmt::Pass => {}
            }
        }
        Ok(())
    }

    fn function(&mut self, code: &Code) -> Parsed<()> {
        self.all(code.parameters.named.iter().filter_map(|(_, default)| default.as_ref()))?;
        let (mut scope, mut block) = (Scope::default(), Slots::default());
        code.parameters.names().for_each(|name| scope.declare(&mut block, name));
        bound_by(&code.body, &mut |name, _| scope.declare(&mut block, &name.text));
        scope.blocks.push(block);
        self.scopes.push(scope);
        self.block(&code.body)?;
        self.close(code);
        Ok(())
    }

    fn comprehension(&mut self, Comprehension { key, value, clauses }: &Comprehension) -> Parsed<()> {
        let mut block = Slots::default();
        for (index, clause) in clauses.iter().enumerate() {
            if let Clause::For { target, iterable } = clause {
                // Only the first iterable belongs to the enclosing block.
                if index == 0 {
                    self.expr(iterable)?;
                }
                names_in(target, &mut |name, _| self.scope().declare(&mut block, &name.text));
            }
        }
        self.scope().blocks.push(block);
        for (index, clause) in clauses.iter().enumerate() {
            match clause {
                Clause::For { target, iterable } => {
                    self.all([target].into_iter().chain((index > 0).then_some(iterable)))?
                }
                Clause::If(condition) => self.expr(condition)?,
            }
        }
        self.all(key.iter().chain([value]))?;
        self.scope().blocks.pop();
        Ok(())
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Parsed<()> {
        exprs.into_iter().try_for_each(|expr| self.expr(expr))
    }

    fn expr(&mut self, expr: &Expr) -> Parsed<()> {
        match &expr.kind {
            ExprKind::Literal(_) => Ok(()),
            ExprKind::Name(name) => self.name(name),
            ExprKind::List(items) | ExprKind::Tuple(items) => self.all(items),
            ExprKind::Dict(entries) => self.all(entries.iter().flat_map(|(key, value)| [key, value])),
            ExprKind::Comprehension(comprehension) => self.comprehension(comprehension),
            ExprKind::Unary(_, operand) | ExprKind::Attribute(operand, _) => self.expr(operand),
            ExprKind::Binary(_, parts) | ExprKind::Index(parts) => self.all(&**parts),
            ExprKind::Conditional(parts) => self.all(&**parts),
            ExprKind::Slice(parts) => self.all(&**parts),
            ExprKind::Call(call) => {
                self.all([&call.callee].into_iter().chain(&call.positional))?;
                self.all(call.named.iter().map(|(_, value)| value).chain(&call.star).chain(&call.star_star))
            }
            ExprKind::Lambda(code) => self.function(code),
        }
    }
}
