//! The syntax tree. The parser leaves bindings and frame layouts blank; the resolver fills them in.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{Pos, Source};
use crate::{Str, Value};

#[derive(Clone, Debug)]
pub(crate) enum Binding {
    /// A slot of the running function's frame.
    Local(usize),
    /// A slot of the module, bound by an assignment.
    Global(usize),
    /// A slot of the module, bound by `load` and not exported.
    Loaded(usize),
    /// A predeclared or universal name.
    Constant(Value),
}

#[derive(Debug)]
pub(crate) struct Name {
    pub text: Rc<str>,
    pub pos: Pos,
    pub binding: OnceCell<Binding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Plus,
    Minus,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Or,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
    BitOr,
    BitXor,
    BitAnd,
    Shl,
    Shr,
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
}

impl Binary {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "or",
            Self::And => "and",
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::In => "in",
            Self::NotIn => "not in",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::BitAnd => "&",
            Self::Shl => "<<",
            Self::Shr => ">>",
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::FloorDiv => "//",
            Self::Mod => "%",
        }
    }
}

/// `pos` is where an error in this expression's own operation is reported.
#[derive(Debug)]
pub(crate) struct Expr {
    pub pos: Pos,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Literal(Value),
    Name(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Comprehension(Box<Comprehension>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    /// The condition, then the two outcomes.
    Conditional(Box<[Expr; 3]>),
    Attribute(Box<Expr>, Rc<str>),
    Index(Box<[Expr; 2]>),
    /// The sequence, then start, end and step.
    Slice(Box<[Expr; 4]>),
    Call(Box<Call>),
    Lambda(Rc<Code>),
}

#[derive(Debug)]
pub(crate) struct Comprehension {
    /// Present when a dict is built.
    pub key: Option<Expr>,
    pub value: Expr,
    pub clauses: Vec<Clause>,
}

#[derive(Debug)]
pub(crate) enum Clause {
    For { target: Expr, iterable: Expr },
    If(Expr),
}

#[derive(Debug)]
pub(crate) struct Call {
    pub callee: Expr,
    pub positional: Vec<Expr>,
    pub named: Vec<(Str, Expr)>,
    pub star: Option<Expr>,
    pub star_star: Option<Expr>,
}

#[derive(Debug)]
pub(crate) enum Stmt {
    Expr(Expr),
    Assign { pos: Pos, target: Expr, value: Expr },
    Augmented { pos: Pos, op: Binary, target: Expr, value: Expr },
    Def(Name, Rc<Code>),
    If { branches: Vec<(Expr, Vec<Stmt>)>, otherwise: Vec<Stmt> },
    For { target: Expr, iterable: Expr, body: Vec<Stmt> },
    While { condition: Expr, body: Vec<Stmt> },
    Return(Option<Expr>),
    Break,
    Continue,
    Pass,
    Load { pos: Pos, module: String, names: Vec<(Name, String)> },
}

/// Parameters take the first slots of a frame: those with names, then `*args`, then `**kwargs`.
#[derive(Debug, Default)]
pub(crate) struct Parameters {
    pub named: Vec<(Rc<str>, Option<Expr>)>,
    /// How many of `named` may be passed by position.
    pub positional: usize,
    pub star: Option<Rc<str>>,
    pub star_star: Option<Rc<str>>,
}

impl Parameters {
    pub fn names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.named.iter().map(|(name, _)| name).chain(&self.star).chain(&self.star_star)
    }
}

/// The body of a function or file.
#[derive(Debug)]
pub(crate) struct Code {
    pub name: Rc<str>,
    pub source: Rc<Source>,
    pub parameters: Parameters,
    pub body: Vec<Stmt>,
    pub layout: OnceCell<Layout>,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub slots: usize,
    pub captures: Vec<Capture>,
}

/// A variable that a function shares with the one that encloses it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capture {
    pub outer: usize,
    pub inner: usize,
}

impl Code {
    pub fn new(name: Rc<str>, source: &Rc<Source>, parameters: Parameters, body: Vec<Stmt>) -> Rc<Self> {
        Rc::new(Self { name, source: source.clone(), parameters, body, layout: OnceCell::new() })
    }

    pub fn layout(&self) -> &Layout {
        self.layout.get().expect("code is resolved before it runs")
    }
}
