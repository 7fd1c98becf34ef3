"""The functions and attributes that HTCondor 25.14 knows, each by its name in lower case."""

_FUNCTIONS = """
    absTime allCompare anyCompare argsToList avg bool ceil ceiling countMatches currentTime dayTime
    debug envV1ToV2 eval evalInEachContext floor formatTime getDayOfMonth getDayOfWeek getDayOfYear
    getDays getHours getMinutes getMonth getSeconds getYear identicalMember ifThenElse int interval
    isAbstime isBoolean isClassAd isError isInteger isList isReal isReltime isString isUndefined
    join listToArgs max member mergeEnvironment min pow quantize random real regexp regexpMember
    regexps relTime replace replaceAll round size split splitSlotName splitTime splitUserName strcat
    strcmp stricmp string stringList_regexpMember stringListAvg stringListIMember
    stringListISubsetMatch stringListMax stringListMember stringListMin stringListsIntersect
    stringListSize stringListSubsetMatch stringListSum substr sum time timeZoneOffset toLower
    toUpper unparse unresolved userHome userMap version_in_range versioncmp versionEQ versionGE
    versionGT versionLE versionLT
"""
_OF_A_JOB = """
    AccountingGroup AcctGroup AcctGroupUser ActivationDuration ActivationExecutionDuration
    ActivationSetupDuration ActivationTeardownDuration AllowedExecuteDuration AllowedJobDuration
    AllRemoteHosts Args Arguments AuthTokenGroups AuthTokenId AuthTokenIssuer AuthTokenScopes
    AuthTokenSubject BatchExtraSubmitArgs BatchProject BatchQueue BatchRuntime CheckpointDestination
    ClusterId Cmd CommittedSlotTime CommittedSuspensionTime CommittedTime CompletionDate
    ConcurrencyLimits ConcurrencyLimitsExpr CondorPlatform CondorVersion ContainerImage
    ContainerImageSource ContainerTargetDir CpusProvisioned CpusUsage CronDayOfMonth CronDayOfWeek
    CronHour CronMinute CronMonth CumulativeRemoteSysCpu CumulativeRemoteUserCpu CumulativeSlotTime
    CumulativeSuspensionTime CumulativeTransferTime CurrentHosts CurrentTime DAGLifetimeJob
    DAGManJobId DAGManNodeRetry DAGManNodesLog DAGManNodesMask DAGNodeName DAGParentNodeNames
    DeferralPrepTime DeferralTime DeferralWindow DelegateJobGSICredentialsLifetime DiskProvisioned
    DiskUsage DockerImage EmailAttributes EncryptExecuteDirectory EnteredCurrentStatus Env
    Environment EraseOutputAndErrorOnRestart Err ExecutableSize ExecuteDirWasEncrypted ExitBySignal
    ExitCode ExitSignal ExitStatus FirstJobMatchDate GlobalJobId GPUsMaxCapability GPUsMinCapability
    GPUsMinMemory GPUsMinRuntime GPUsUsage GridJobId GridJobStatus GridResource
    GridResourceUnavailableTime HoldKillSig HoldReason HoldReasonCode HoldReasonSubCode HookKeyword
    ImageSize In InitialWaitDuration IOWait Iwd IwdFlushNFSCache JobAdInformationAttrs JobBatchName
    JobCoolDownExpiration JobCurrentFinishTransferInputDate JobCurrentFinishTransferOutputDate
    JobCurrentReconnectAttempt JobCurrentStartDate JobCurrentStartExecutingDate
    JobCurrentStartTransferInputDate JobCurrentStartTransferOutputDate JobDescription
    JobDisconnectedDate JobLeaseDuration JobMachineAttrs JobMachineAttrsHistoryLength
    JobMaterializePaused JobMaxRetries JobMaxVacateTime JobNotification JobPrio JobRunCount
    JobStartDate JobStarterDebug JobStarterLog JobStatus JobSubmitFile JobSubmitMethod JobUniverse
    KeepClaimIdle KillSig KillSigTimeout LastHoldReason LastHoldReasonCode LastHoldReasonSubCode
    LastJobStatus LastMatchListLength LastMatchTime LastRejMatchReason LastRejMatchTime
    LastRemoteHost LastRemotePool LastRemoteWallClockTime LastShadowException LastSuspensionTime
    LastVacateTime LeaveJobInQueue Managed ManagedManager MaxHosts MaxJobRetirementTime
    MaxTransferInputMB MaxTransferOutputMB MemoryProvisioned MemoryUsage MinHosts NextJobStartDelay
    NiceUser NotifyUser NumHolds NumHoldsByReason NumInputTransferStarts NumJobCompletions
    NumJobCoolDowns NumJobMatches NumJobReconnects NumJobStarts NumOutputTransferStarts NumPids
    NumRestarts NumShadowExceptions NumShadowStarts NumSystemHolds NumVacates NumVacatesByReason
    NumVacatesByReasonPreExecution NumVacatesPreExecution OnExitHold OnExitHoldReason
    OnExitHoldSubCode OnExitRemove OSHomeDir OsUser OtherJobRemoveRequirements Out OutputDestination
    OutputDirectory Owner ParallelShutdownPolicy PeriodicHold PeriodicHoldReason PeriodicHoldSubCode
    PeriodicRelease PeriodicRemove PeriodicRemoveReason PeriodicVacate PreserveRelativeExecutable
    PreserveRelativePaths ProcId ProjectName ProportionalSetSizeKb ProvisionerState QDate Rank
    ReleaseReason RemoteHost RemoteIwd RemotePool RemoteSysCpu RemoteUserCpu RemoteWallClockTime
    RemoveKillSig RemoveReason RequestCpus RequestDisk RequestedChroot RequestGPUs RequestMemory
    RequireGPUs Requirements ResidentSetSize RoutedBy RoutedFromJobId RoutedToJobId RouteName
    ScitokensFile ScratchDirFileCount ServerTime ShouldTransferFiles SpoolOnEvict StackSize
    StageOutFinish StageOutStart StderrMtime StdoutMtime StreamErr StreamOut SubmitEventNotes
    SubmitEventNotesAttrs SubmitEventUserNotes SubmitterAutoregroup SubmitterGlobalJobId
    SubmitterGroup SubmitterNegotiatingGroup SubmitVersion SuccessCheckpointExitBySignal
    SuccessCheckpointExitCode SuccessCheckpointExitSignal SuccessExitCode TimerRemove
    TotalJobReconnectAttempts TotalSubmitProcs TotalSuspensions TransferCheckpoint TransferContainer
    TransferErr TransferExecutable TransferIn TransferInFinished TransferInput
    TransferInputFileCounts TransferInputSizeMB TransferInputStats TransferInQueued
    TransferInStarted TransferOut TransferOutFinished TransferOutput TransferOutputRemaps
    TransferOutputStats TransferOutQueued TransferOutStarted TransferPlugins TransferQueued
    TransferringInput TransferringOutput User UserLog VacateReason VacateReasonCode
    VacateReasonSubCode WantContainer WantDocker WantFTOnCheckpoint WantGracefulRemoval
    WantParallelScheduling WantTransferPluginMethods WhenToTransferOutput X509UserProxy
    X509UserProxyEmail X509UserProxyExpiration X509UserProxyFirstFQAN X509UserProxyFQAN
    X509UserProxySubject X509UserProxyVOName
"""
_OF_A_MACHINE = """
    Arch Cpus DetectedCpus DetectedMemory Disk FileSystemDomain GPUs HasContainer HasDocker
    HasFileTransfer HasSingularity Machine Memory Microarch Name OpSys OpSysAndVer OpSysMajorVer
    OpSysName OpSysShortName OpSysVer PartitionableSlot SlotID SlotType TotalCpus TotalDisk
    TotalGPUs TotalMemory TotalSlotCpus TotalSlotMemory UidDomain
"""
_OF_A_CE = """
    batch_queue CERequirements default_CERequirements default_maxMemory default_maxWallTime
    default_pilot_job_env default_queue default_xcount maxMemory maxWallTime minWallTime queue
    remote_JobUniverse remote_queue RoutedJob WantWholeNode WholeNodes xcount
"""

FUNCTIONS = {name.lower(): name for name in _FUNCTIONS.split()}
ATTRIBUTES = {name.lower(): name for name in (_OF_A_JOB + _OF_A_MACHINE + _OF_A_CE).split()}
