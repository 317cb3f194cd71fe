//! Runs statements.

use super::{Frame, Thread, index, operator};
use crate::syntax::Pos;
use crate::syntax::ast::{Binary, Binding, Expr, ExprKind, Name, Stmt};
use crate::value::Tuple;
use crate::{Iter, Result, Value, bail, did_you_mean, interrupt};

/// How a statement ended.
pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

impl Frame<'_> {
    fn store(&mut self, name: &Name, value: Value) {
        match name.binding.get() {
            Some(Binding::Local(slot)) => self.slots[*slot].set(value),
            Some(Binding::Global(slot) | Binding::Loaded(slot)) => self.module.borrow_mut()[*slot] = Some(value),
            _ => unreachable!("the resolver gives every assigned name a slot"),
        }
    }
}

/// The syntax allows `object.name = value`, but no type does.
fn refuse_field(object: &Value, name: &str) -> Result<()> {
    bail!("can't assign to .{name} field of {}", object.type_name())
}

fn unpack(value: Value, wanted: usize) -> Result<Tuple> {
    let Some(items) = value.iterate() else { bail!("got {} in sequence assignment", value.type_name()) };
    match items.len() {
        got if got == wanted => Ok(if let Value::Tuple(tuple) = value { tuple } else { Tuple(items.collect()) }),
        got => bail!("too {} values to unpack (got {got}, want {wanted})", if got > wanted { "many" } else { "few" }),
    }
}

impl Thread<'_> {
    pub(super) fn block(&mut self, frame: &mut Frame<'_>, body: &[Stmt]) -> Result<Flow> {
        for statement in body {
            match self.statement(frame, statement)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, frame: &mut Frame<'_>, statement: &Stmt) -> Result<Flow> {
        match statement {
            Stmt::Expr(expr) => _ = self.eval(frame, expr)?,
            Stmt::Assign { pos, target, value } => {
                let value = self.eval(frame, value)?;
                self.assign(frame, *pos, target, value)?;
            }
            Stmt::Augmented { pos, op, target, value } => {
                let result = self.augment(frame, *op, target, value);
                self.at(*pos, result)?;
            }
            Stmt::Def(name, code) => {
                let function = self.define(frame, code)?;
                frame.store(name, function);
            }
            Stmt::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.eval(frame, condition)?.truth() {
                        return self.block(frame, body);
                    }
                }
                return self.block(frame, otherwise);
            }
            Stmt::For { target, iterable, body } => {
                for item in self.iterate(frame, iterable)? {
                    self.assign(frame, target.pos, target, item)?;
                    if let Some(flow) = self.turn(frame, target.pos, body)? {
                        return Ok(flow);
                    }
                }
            }
            Stmt::While { condition, body } => {
                while self.eval(frame, condition)?.truth() {
                    if let Some(flow) = self.turn(frame, condition.pos, body)? {
                        return Ok(flow);
                    }
                }
            }
            Stmt::Return(None) => return Ok(Flow::Return(Value::None)),
            Stmt::Return(Some(value)) => return self.eval(frame, value).map(Flow::Return),
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
            Stmt::Pass => {}
            Stmt::Load { pos, module, names } => self.load(frame, *pos, module, names)?,
        }
        Ok(Flow::Next)
    }

    /// Runs a loop's body once. Returns how the loop ends, if it does.
    fn turn(&mut self, frame: &mut Frame<'_>, pos: Pos, body: &[Stmt]) -> Result<Option<Flow>> {
        self.at(pos, interrupt::check())?;
        Ok(match self.block(frame, body)? {
            Flow::Next | Flow::Continue => None,
            Flow::Break => Some(Flow::Next),
            flow => Some(flow),
        })
    }

    pub(super) fn iterate(&mut self, frame: &mut Frame<'_>, iterable: &Expr) -> Result<Iter> {
        let value = self.eval(frame, iterable)?;
        let items = value.iterate().ok_or_else(|| format!("{} value is not iterable", value.type_name()).into());
        self.at(iterable.pos, items)
    }

    pub(super) fn assign(&mut self, frame: &mut Frame<'_>, pos: Pos, target: &Expr, value: Value) -> Result<()> {
        let result = match &target.kind {
            ExprKind::Name(name) => {
                frame.store(name, value);
                Ok(())
            }
            ExprKind::Index(parts) => index::set(&self.eval(frame, &parts[0])?, self.eval(frame, &parts[1])?, value),
            ExprKind::Attribute(object, name) => refuse_field(&self.eval(frame, object)?, name),
            ExprKind::List(parts) | ExprKind::Tuple(parts) => {
                let values = self.at(pos, unpack(value, parts.len()))?;
                parts.iter().zip(&*values).try_for_each(|(part, value)| self.assign(frame, pos, part, value.clone()))
            }
            _ => unreachable!("the parser checks what is assigned to"),
        };
        self.at(target.pos, result)
    }

    fn augment(&mut self, frame: &mut Frame<'_>, op: Binary, target: &Expr, operand: &Expr) -> Result<()> {
        match &target.kind {
            ExprKind::Index(parts) => {
                let (container, key) = (self.eval(frame, &parts[0])?, self.eval(frame, &parts[1])?);
                let value = operator::in_place(op, index::get(&container, &key)?, &self.eval(frame, operand)?)?;
                index::set(&container, key, value)
            }
            ExprKind::Attribute(object, name) => refuse_field(&self.eval(frame, object)?, name),
            _ => {
                let value = operator::in_place(op, self.eval(frame, target)?, &self.eval(frame, operand)?)?;
                self.assign(frame, target.pos, target, value)
            }
        }
    }

    fn load(&mut self, frame: &mut Frame<'_>, pos: Pos, module: &str, names: &[(Name, String)]) -> Result<()> {
        self.reach(pos);
        let embedder = self.embedder;
        let globals = embedder.load(self, module).map_err(|error| match error.is_located() {
            true => error,
            false => self.locate(pos, format!("cannot load {module}: {error}").into()),
        })?;
        for (name, original) in names {
            let Some(value) = globals.get(original) else {
                let hint = did_you_mean(original, "", globals.keys());
                return Err(
                    self.locate(name.pos, format!("load: name {original} not found in module {module}{hint}").into())
                );
            };
            frame.store(name, value.clone());
        }
        Ok(())
    }
}
