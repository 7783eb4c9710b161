//! One route: its handler, and what a client must know to call it.

use std::sync::Arc;

use futures::future::BoxFuture;
use http::Method;

use super::{Access, Content, Input, Key, Output, Tokens};
use crate::{
    Refusal, Result,
    transport::{Call, Hub, Reply, admission::Admission, request::Head},
};

type Running = BoxFuture<'static, Result<Reply>>;
type Refuse = Box<dyn Fn(&Hub, &Head, &Refusal) -> Reply + Send + Sync>;

/// A handler at a method and a path. `S` is the state of the [`Api`](super::Api) that it goes into.
pub struct Route<S = ()> {
    operation: Operation,
    handler: Box<dyn Fn(Admitting, Arc<S>) -> Running + Send + Sync>,
    refuse: Refuse,
}

/// A route that has its state.
pub struct Endpoint {
    pub operation: Operation,
    pub handler: Box<dyn Fn(Admission, Call) -> Running + Send + Sync>,
    pub refuse: Refuse,
}

/// A request that its route has yet to let in.
pub struct Admitting(Admission, Call);

/// What is known of a route, from its handler's signature and from its [`Route`].
#[derive(Default)]
pub struct Operation {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) keys: Vec<Key>,
    pub(crate) tokens: Tokens,
    pub(crate) summary: String,
    /// What the path's parameters and the request's headers mean, by name.
    pub(crate) notes: Vec<(&'static str, &'static str)>,
    pub(crate) headers: Vec<&'static str>,
    pub(crate) query: Option<Content>,
    pub(crate) body: Option<Content>,
    pub(crate) answers: Vec<(u16, Content)>,
    pub(crate) refusals: Vec<(u16, &'static str)>,
    /// It appends to a log, and so takes an idempotency key and tells its cursor.
    pub(crate) stores: bool,
    /// A socket's `call` cannot use it.
    pub(crate) needs_http: bool,
    /// Its handler reads the body as it arrives.
    pub(crate) streams_body: bool,
    /// Its answers honour `Accept-Encoding`.
    pub(crate) is_compressed: bool,
}

impl Operation {
    /// Says what the request's body holds.
    pub fn body(&mut self, content: Content) {
        self.body = Some(content);
    }

    /// Adds a way to succeed. One status may come with several media types.
    pub fn answer(&mut self, status: u16, content: Content) {
        self.answers.push((status, content));
    }
}

/// An `async fn(Access, Input…, Call) -> Result<Output>` with up to three inputs. `Signature` is inferred.
pub trait Handler<Signature, S>: Send + Sync + 'static {
    /// Says what its signature tells.
    fn describe(operation: &mut Operation);

    /// Admits a request, reads its inputs, and answers it.
    fn run(self: Arc<Self>, request: Admitting, state: Arc<S>) -> Running;
}

/// It is compiled once for each kind of caller, and not for each handler.
fn admit<A: Access<S>, S: Sync>(
    Admitting(admission, mut call): Admitting,
    state: &S,
) -> BoxFuture<'_, Result<(A, Call)>> {
    Box::pin(async move {
        A::count(&call).await?;
        let caller = A::check(&mut call, state).await?;
        admission.finish(&mut call).await?;
        Ok((caller, call))
    })
}

macro_rules! handler {
    ($($input:ident)*) => {
        impl<F, Answering, S, A, $($input,)* O> Handler<(A, $($input,)* O), S> for F
        where
            F: Fn(A, $($input,)* Call) -> Answering + Send + Sync + 'static,
            Answering: Future<Output = Result<O>> + Send,
            S: Send + Sync + 'static,
            A: Access<S>,
            $($input: Input<S>,)*
            O: Output,
        {
            fn describe(operation: &mut Operation) {
                (operation.keys, operation.tokens) = (A::KEYS.into(), A::TOKENS);
                $($input::describe(operation);)*
                O::describe(operation);
            }

            fn run(self: Arc<Self>, request: Admitting, state: Arc<S>) -> Running {
                Box::pin(async move {
                    let (caller, call) = admit::<A, S>(request, &state).await?;
                    self(caller, $($input::read(&call, &state)?,)* call).await.map(O::into_reply)
                })
            }
        }
    };
}
handler!();
handler!(I);
handler!(I J);
handler!(I J K);

macro_rules! methods {
    ($($name:ident $method:ident),*) => {$(
        #[doc = concat!("[`Route::new`] for `", stringify!($method), "`.")]
        pub fn $name<T, S: Send + Sync + 'static>(path: &str, handler: impl Handler<T, S>, summary: &str) -> Route<S> {
            Route::new(Method::$method, path, handler, summary)
        }
    )*};
}
methods!(get GET, post POST, put PUT, patch PATCH, delete DELETE);

impl<S: Send + Sync + 'static> Route<S> {
    /// `{name}` in `path` stands for one part of it. Lines of `summary` after the first are its longer description.
    pub fn new<T, H: Handler<T, S>>(method: Method, path: &str, handler: H, summary: &str) -> Self {
        let mut operation =
            Operation { method, path: path.into(), summary: summary.into(), ..Operation::default() };
        H::describe(&mut operation);
        let handler = Arc::new(handler);
        let handler = Box::new(move |request, state| handler.clone().run(request, state));
        Self { operation, handler, refuse: Box::new(refuse_plainly) }
    }

    /// Moves it below a prefix, which may have parameters of its own.
    pub fn under(mut self, prefix: &str) -> Self {
        self.operation.path.insert_str(0, prefix);
        self
    }

    /// Explains the part of the path called `{name}`.
    pub fn param(mut self, name: &'static str, about: &'static str) -> Self {
        self.operation.notes.push((name, about));
        self
    }

    /// Describes an optional request header.
    pub fn header(mut self, name: &'static str, about: &'static str) -> Self {
        self.operation.headers.push(name);
        self.param(name, about)
    }

    /// Says that of the keys which its [`Access`] names, only these are of use here.
    pub fn only_for(mut self, keys: &[Key]) -> Self {
        self.operation.keys.retain(|key| keys.contains(key));
        self
    }

    /// Describes a body that the handler reads by itself.
    pub fn accepts(mut self, body: Content) -> Self {
        self.operation.body(body);
        self
    }

    /// Describes an answer that the handler's type does not tell.
    pub fn answers(mut self, status: u16, body: Content) -> Self {
        self.operation.answer(status, body);
        self
    }

    /// Says that it appends to a log, where the handler's type does not tell that.
    pub fn stores(mut self) -> Self {
        self.operation.stores = true;
        self
    }

    /// Sends its answers in gzip to the clients that accept that.
    pub fn compressed(mut self) -> Self {
        self.operation.is_compressed = true;
        self
    }

    /// Explains a refusal that a client should plan for. Those that any route can give need no mention.
    pub fn refuses(mut self, status: u16, when: &'static str) -> Self {
        self.operation.refusals.push((status, when));
        self
    }

    pub(in crate::transport) fn refusing_by(self, refuse: fn(&Hub, &Head, &Refusal) -> Reply) -> Self {
        Self { refuse: Box::new(refuse), ..self }
    }

    pub(super) fn with_state(self, state: Arc<S>) -> Endpoint {
        let Self { operation, handler, refuse } = self;
        let handler = Box::new(move |admission, call| handler(Admitting(admission, call), state.clone()));
        Endpoint { operation, handler, refuse }
    }
}

fn refuse_plainly(_: &Hub, _: &Head, refusal: &Refusal) -> Reply {
    Reply::refusing(refusal)
}
