//! The keys of `[Service]` that are not carried out here.

use std::collections::BTreeMap;

use crate::syntax::values::boolean;
use crate::unit_file::diagnostic::Place;
use crate::unit_file::reader::{Setting, is_listed, reason_for};

/// Keys that take power from a job, besides those that start with [`SANDBOX_PREFIXES`].
const SANDBOX: &str = "DynamicUser RootDirectory RootImage CapabilityBoundingSet SecureBits \
    ProcSubset SystemCallFilter SystemCallArchitectures MemoryDenyWriteExecute LockPersonality \
    ReadOnlyPaths ReadOnlyDirectories InaccessiblePaths InaccessibleDirectories NoExecPaths \
    BindPaths BindReadOnlyPaths TemporaryFileSystem MountImages ExtensionImages \
    ExtensionDirectories NetworkNamespacePath IPCNamespacePath UserNamespacePath DeviceAllow \
    DevicePolicy IPAddressDeny IPIngressFilterPath IPEgressFilterPath BPFProgram SocketBindDeny \
    SELinuxContext AppArmorProfile SmackProcessLabel";

/// systemd adds such keys in most releases.
const SANDBOX_PREFIXES: [&str; 3] = ["Protect", "Private", "Restrict"];

const WITHOUT_EFFECT: [(&str, &str); 5] = [
    (
        "ReadWritePaths ReadWriteDirectories ExecPaths SystemCallErrorNumber SystemCallLog \
         IPAddressAllow SocketBindAllow MountFlags MountAPIVFS RootDirectoryStartOnly \
         RootImageOptions RootHash RootHashSignature RootVerity RemoveIPC KeyringMode",
        "there is no sandbox",
    ),
    (
        "Slice Delegate DisableControllers AllowedCPUs AllowedMemoryNodes CPUAccounting CPUWeight \
         CPUShares CPUQuota CPUQuotaPeriodSec MemoryAccounting MemoryMin MemoryLow MemoryHigh \
         MemoryMax MemorySwapMax MemoryLimit IOAccounting IOWeight IODeviceWeight \
         IOReadBandwidthMax IOWriteBandwidthMax IOReadIOPSMax IOWriteIOPSMax \
         IODeviceLatencyTargetSec BlockIOAccounting BlockIOWeight BlockIODeviceWeight \
         BlockIOReadBandwidth BlockIOWriteBandwidth TasksAccounting TasksMax IPAccounting \
         StartupCPUWeight StartupCPUShares StartupIOWeight StartupBlockIOWeight OOMPolicy ExitType \
         ManagedOOMSwap ManagedOOMMemoryPressure ManagedOOMPreference",
        "jobs have no control group, so set limits on the container",
    ),
    (
        "SyslogFacility SyslogLevel SyslogLevelPrefix LogLevelMax LogRateLimitIntervalSec \
         LogRateLimitBurst LogExtraFields LogNamespace LogFilterPatterns",
        "there is no journal",
    ),
    (
        "RemainAfterExit ExecReload PIDFile GuessMainPID BusName NotifyAccess WatchdogSec \
         WatchdogSignal Sockets NonBlocking FileDescriptorStoreMax FailureAction StartLimitAction \
         RebootArgument TimeoutCleanSec TimeoutAbortSec",
        "it needs a service manager",
    ),
    (
        "AmbientCapabilities PAMName LoadCredential LoadCredentialEncrypted SetCredential \
         SetCredentialEncrypted ImportCredential StandardInputText StandardInputData TTYPath \
         TTYReset TTYVHangup TTYVTDisallocate UtmpIdentifier UtmpMode Personality TimerSlackNSec \
         CoredumpFilter NUMAPolicy NUMAMask SendSIGHUP SendSIGKILL FinalKillSignal \
         RestartKillSignal RestartSteps RestartMaxDelaySec RestartMode TimeoutStartFailureMode \
         TimeoutStopFailureMode RuntimeRandomizedExtraSec SetLoginEnvironment",
        "it is not supported",
    ),
];

/// The sandbox keys in force, and where each was last set.
pub(super) type Sandbox = BTreeMap<String, Place>;

pub(super) fn is_sandbox_key(key: &str) -> bool {
    let has_prefix = SANDBOX_PREFIXES
        .iter()
        .any(|prefix| key.starts_with(prefix));
    is_listed(key, SANDBOX) || has_prefix && key.chars().all(char::is_alphanumeric)
}

/// Returns whether the key belongs to the sandbox.
pub(super) fn assign_sandbox(sandbox: &mut Sandbox, setting: &Setting<'_>) -> bool {
    let &Setting {
        key, value, place, ..
    } = setting;
    if !is_sandbox_key(key) {
        return false;
    }
    let is_switch = key.starts_with("Protect")
        || key.starts_with("Private")
        || is_listed(
            key,
            "DynamicUser LockPersonality MemoryDenyWriteExecute RestrictRealtime RestrictSUIDSGID DevicePolicy ProcSubset",
        );
    let is_off = match (key, value) {
        // An empty set of capabilities is the strictest.
        ("CapabilityBoundingSet", _) => value == "~",
        // An empty value clears a list, but leaves a switch as it was.
        (_, "") if is_switch => return true,
        (_, "") | ("DevicePolicy", "auto") | ("ProtectProc", "default") | ("ProcSubset", "all") => {
            true
        }
        _ => (is_switch || key == "RestrictNamespaces") && boolean(value) == Some(false),
    };
    match is_off {
        true => sandbox.remove(key),
        false => sandbox.insert(key.to_owned(), place.clone()),
    };
    true
}

pub(super) fn why_without_effect(key: &str) -> Option<&'static str> {
    reason_for(key, &WITHOUT_EFFECT)
}

pub(super) fn sandbox_keys() -> impl Iterator<Item = &'static str> {
    SANDBOX.split(' ')
}
