//! Starts or reaches one server, in whichever version of the protocol it speaks.

use std::{
    collections::BTreeMap,
    error::Error,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use annals_domain::{text, tombstones::REDACTED};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use rmcp::{
    ClientHandler, RoleClient,
    model::{ProtocolVersion, SubscriptionFilter, Tool},
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        RunningService,
    },
    transport::{
        StreamableHttpClientTransport, auth::AuthClient,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{io::AsyncReadExt, process::Command, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{config::McpServerConfig, setup::McpSetup, sse};
use crate::{
    process::{ProcessGroup, RUN_VARIABLE},
    util::{UnpoisonedMutex, http},
};

pub(super) type Fault = Box<dyn Error + Send + Sync>;
type Service = RunningService<RoleClient, ToolsChanged>;

/// Long enough for `npx` to download a server.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_LAST_WORDS_BYTES: usize = 16 << 10;
const SHOWN_LINES: usize = 8;

pub(super) struct McpConnection {
    pub name: String,
    pub service: Service,
    tools: UnpoisonedMutex<Arc<[Tool]>>,
    _process: Option<ProcessGroup>,
    _subscription: Option<AbortOnDropHandle<()>>,
}

/// Set when the server says that its list of tools has changed.
#[derive(Clone, Default)]
pub(super) struct ToolsChanged(Arc<AtomicBool>);

impl ClientHandler for ToolsChanged {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl McpConnection {
    /// The error says why, and holds none of the secrets in `config`.
    pub async fn open(
        setup: &McpSetup,
        name: &str,
        config: McpServerConfig,
    ) -> Result<Self, String> {
        let config = config.expanded(setup)?;
        let last_words = Arc::default();
        let opening = Self::try_each_version(setup, name, &config, &last_words);
        let mut why = match timeout(PATIENCE, opening).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(fault)) if needs_login(&fault) && config.has_authorization() => {
                "it refused the Authorization header in mcp.json".into()
            }
            Ok(Err(fault)) if needs_login(&fault) => {
                format!("it needs you to sign in, with `annals agents mcp login {name}`")
            }
            Ok(Err(fault)) => match fault.downcast_ref() {
                Some(ClientInitializeError::TransportError { error, .. }) => {
                    http::cause(&*error.error)
                }
                _ => http::cause(&*fault),
            },
            Err(_) => format!("it did not answer within {} s", PATIENCE.as_secs()),
        };
        let printed = String::from_utf8_lossy(&last_words.lock()).into_owned();
        let lines = Vec::from_iter(printed.lines().filter(|line| !line.trim().is_empty()));
        if !lines.is_empty() {
            why += ". It printed:\n";
            why += &lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        }
        let masked = config.secrets().fold(why, |why, secret| why.replace(secret, REDACTED));
        Err(text::without_nul(&masked))
    }

    pub fn tools(&self) -> Arc<[Tool]> {
        self.tools.lock().clone()
    }

    /// Lists its tools again if they have changed.
    pub async fn refresh(&self) {
        if self.service.service().0.swap(false, Ordering::Relaxed)
            && let Ok(Ok(tools)) = timeout(PATIENCE, self.service.list_all_tools()).await
        {
            *self.tools.lock() = tools.into();
        }
    }

    /// `initialize` comes first, since some older servers exit or hang on any other first request.
    async fn try_each_version(
        setup: &McpSetup,
        name: &str,
        config: &McpServerConfig,
        last_words: &Arc<UnpoisonedMutex<Vec<u8>>>,
    ) -> Result<Self, Fault> {
        let start = async |lifecycle| match config {
            McpServerConfig::Stdio { command, arguments, variables } => {
                let started = start(setup, (command, arguments, variables), lifecycle, last_words);
                started.await.map(|(service, process)| (service, Some(process)))
            }
            McpServerConfig::Http { url, headers, .. } => {
                Ok((reach(setup, url, headers, Some(lifecycle)).await?, None))
            }
        };
        let mut started = start(ClientLifecycleMode::Initialize).await;
        if started.as_ref().is_err_and(was_turned_down) {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            started = start(ClientLifecycleMode::Discover { preferred_versions }).await.or(started);
        }
        if let McpServerConfig::Http { url, headers, .. } = config
            && started.as_ref().is_err_and(was_turned_down)
        {
            match reach(setup, url, headers, None).await {
                Ok(service) => started = Ok((service, None)),
                // The SDK's own error does not say why.
                Err(fault) => fault.downcast_ref().map_or(Ok(()), unless_unreachable)?,
            }
        }
        let (service, process) = started?;
        let tools = UnpoisonedMutex::new(service.list_all_tools().await?.into());
        let subscription = subscribe(&service);
        Ok(Self {
            name: name.into(),
            service,
            tools,
            _process: process,
            _subscription: subscription,
        })
    }
}

/// Fails in plain words if `error` is that nothing answers at the address.
pub(super) fn unless_unreachable(error: &reqwest::Error) -> Result<(), String> {
    let Some(url) = error.url().filter(|_| error.is_connect()) else { return Ok(()) };
    Err(format!("{} cannot be reached: {}", url.origin().ascii_serialization(), http::cause(error)))
}

fn needs_login(fault: &Fault) -> bool {
    fault.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required)
}

/// Whether the server is there, but did not take the first request.
fn was_turned_down(fault: &Fault) -> bool {
    use ClientInitializeError::ConnectionClosed;
    fault.downcast_ref().is_some_and(|it| !matches!(it, ConnectionClosed(_))) && !needs_login(fault)
}

async fn start(
    setup: &McpSetup,
    (program, arguments, variables): (&str, &[String], &BTreeMap<String, String>),
    lifecycle: ClientLifecycleMode,
    last_words: &Arc<UnpoisonedMutex<Vec<u8>>>,
) -> Result<(Service, ProcessGroup), Fault> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(setup.variables_without_keys()).envs(variables);
    command.env(RUN_VARIABLE, "1").current_dir(&setup.folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A launcher such as `npx` runs the server as its child.
    let mut process = ProcessGroup::spawn(&mut command)
        .map_err(|cause| format!("`{program}` cannot be started: {cause}"))?;
    let pipes = process.0.stdout.take().zip(process.0.stdin.take()).zip(process.0.stderr.take());
    let (pipes, mut errors) = pipes.ok_or("it has no pipes")?;
    let kept = last_words.clone();
    kept.lock().clear();
    let reading = tokio::spawn(async move {
        let mut chunk = [0; 4096];
        while let Ok(read @ 1..) = errors.read(&mut chunk).await {
            let mut kept = kept.lock();
            kept.extend(&chunk[..read]);
            let excess = kept.len().saturating_sub(MAX_LAST_WORDS_BYTES);
            kept.drain(..excess);
        }
    });
    match ToolsChanged::default().serve_with_lifecycle(pipes, lifecycle).await {
        Ok(service) => Ok((service, process)),
        Err(fault @ ClientInitializeError::JsonRpcError(_)) => Err(fault.into()),
        Err(fault) => match timeout(Duration::from_secs(2), process.0.wait()).await {
            Ok(Ok(status)) => {
                _ = timeout(Duration::from_secs(2), reading).await;
                Err(format!("it ended with {status}").into())
            }
            _ => Err(fault.into()),
        },
    }
}

/// Without a `lifecycle`, it uses the older transport of server-sent events.
async fn reach(
    setup: &McpSetup,
    address: &str,
    headers: &BTreeMap<String, String>,
    lifecycle: Option<ClientLifecycleMode>,
) -> Result<Service, Fault> {
    let url = http::reachable(address, setup.is_offline)?;
    let (client, handler) = (http::client(&url)?, ToolsChanged::default());
    let mut fields = HeaderMap::new();
    for (name, value) in headers {
        fields.insert(name.parse::<HeaderName>()?, value.parse()?);
    }
    let login = match fields.contains_key(AUTHORIZATION) {
        true => None,
        false => setup.stored_login(&url).await?,
    };
    let Some(lifecycle) = lifecycle else {
        if let Some(login) = login {
            let token = login.get_access_token().await?;
            fields.insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        }
        let transport = sse::open(client, url, fields).await?;
        return Ok(handler
            .serve_with_lifecycle(transport, ClientLifecycleMode::Initialize)
            .await?);
    };
    let fields = fields.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(fields);
    Ok(match login {
        Some(login) => {
            let client = AuthClient::new(client, login);
            let transport = StreamableHttpClientTransport::with_client(client, config);
            handler.serve_with_lifecycle(transport, lifecycle).await?
        }
        None => {
            let transport = StreamableHttpClientTransport::with_client(client, config);
            handler.serve_with_lifecycle(transport, lifecycle).await?
        }
    })
}

/// Since 2026-07-28, a server tells of changes only to those who subscribe.
fn subscribe(service: &Service) -> Option<AbortOnDropHandle<()>> {
    service.peer_info().filter(|it| it.protocol_version >= ProtocolVersion::NO_INITIALIZE)?;
    let (peer, changed) = (service.peer().clone(), service.service().clone());
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        let Ok(mut subscription) = peer.listen(filter).await else { return };
        while let Ok(Some(_)) = subscription.next().await {
            changed.0.store(true, Ordering::Relaxed);
        }
    })))
}
