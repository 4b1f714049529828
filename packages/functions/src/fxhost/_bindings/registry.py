"""Every type of binding that needs more than a plain payload, by its name in lower case."""

from dataclasses import replace

from fxhost import events
from fxhost._bindings import (
    blobs,
    brokers,
    calls,
    common,
    cosmos,
    deferred,
    event_grid,
    event_hubs,
    queues,
    service_bus,
    sql,
    tables,
    timers,
)
from fxhost._invoke.binding_type import BindingType, Place, Signal
from fxhost._invoke.pipeline import OTHER

_QUEUE = BindingType(place=Place("queues", queues.name), required=("queueName",))
_BLOB = BindingType(place=Place("blobs", blobs.container), required=("path",), defer=deferred.blob)
_BUS = BindingType(place=Place("service_bus", service_bus.name, "ServiceBus"))
_HUB = BindingType(place=Place("event_hubs", event_hubs.name, "EventHub"))
_COSMOS = BindingType(place=Place("cosmos", cosmos.name, "CosmosDB"), required=("databaseName",))
_ROWS = BindingType(write=lambda _, output: output.objects())
_SQL_TRIGGER = BindingType(events=(events.SqlChange,), wrap=sql.wrap, deliver_many=sql.deliver)
_DAPR_TRIGGER = BindingType(events=(events.DaprEvent,), deliver=calls.deliver_dapr)
_REDIS_TRIGGER = BindingType(
    events=(events.RedisMessage,), deliver_many=brokers.deliver_redis_batch
)

BINDING_TYPES = {
    OTHER: BindingType(deliver=common.deliver_plain, deliver_many=common.deliver_plain_batch),
    "httptrigger": BindingType(),
    "http": BindingType(write=None),
    "timertrigger": BindingType(
        events=(events.Timer,),
        wrap=timers.wrap,
        deliver=timers.deliver,
        retries=True,
        required=("schedule",),
        check=timers.schedule,
    ),
    "warmuptrigger": BindingType(
        events=(events.Warmup,), wrap=lambda *_: events.Warmup(), deliver=lambda *_: Signal({})
    ),
    "queue": replace(_QUEUE, write=queues.write),
    "queuetrigger": replace(
        _QUEUE,
        events=(events.QueueMessage,),
        deliver=queues.deliver,
        check=queues.check,
    ),
    "blob": replace(_BLOB, read=blobs.read, write=blobs.write),
    "blobtrigger": replace(
        _BLOB,
        events=(events.Blob,),
        complete=blobs.complete,
        deliver=blobs.deliver,
        check=blobs.check,
    ),
    "table": BindingType(
        place=Place("tables", tables.name),
        read=tables.read,
        write=tables.write,
        required=("tableName",),
    ),
    "servicebus": replace(_BUS, write=service_bus.write),
    "servicebustrigger": replace(
        _BUS,
        events=(events.ServiceBusMessage,),
        complete=service_bus.complete,
        deliver=service_bus.deliver,
        deliver_many=service_bus.deliver_many,
        check=service_bus.check,
        defer=deferred.service_bus,
    ),
    "eventhub": replace(_HUB, write=event_hubs.write),
    "eventhubtrigger": replace(
        _HUB,
        events=(events.EventHubEvent,),
        complete=event_hubs.complete,
        deliver=event_hubs.deliver,
        deliver_many=event_hubs.deliver_many,
        defer=deferred.event_hub,
        retries=True,
    ),
    "eventgrid": BindingType(write=event_grid.write),
    "eventgridtrigger": BindingType(
        events=(events.EventGridEvent, events.CloudEvent, event_grid.Posted),
        wrap=event_grid.wrap,
        deliver=event_grid.deliver,
    ),
    "cosmosdb": replace(_COSMOS, read=cosmos.read, write=cosmos.write, prepare=cosmos.prepare),
    "cosmosdbtrigger": replace(
        _COSMOS,
        events=(events.CosmosChanges,),
        wrap=cosmos.wrap,
        deliver_many=cosmos.deliver,
        retries=True,
    ),
    "sql": _ROWS,
    "mysql": _ROWS,
    "sqltrigger": _SQL_TRIGGER,
    "mysqltrigger": _SQL_TRIGGER,
    "kafkatrigger": BindingType(
        events=(events.KafkaEvent,),
        complete=brokers.complete_kafka,
        deliver=brokers.deliver_kafka,
        deliver_many=brokers.deliver_kafka_batch,
        retries=True,
    ),
    "rabbitmqtrigger": BindingType(
        events=(events.RabbitMQMessage,), deliver=brokers.deliver_rabbitmq
    ),
    "redispubsubtrigger": BindingType(
        events=(events.RedisMessage,), deliver=brokers.deliver_redis_message
    ),
    "redislisttrigger": replace(_REDIS_TRIGGER, deliver=brokers.deliver_redis_element),
    "redisstreamtrigger": replace(
        _REDIS_TRIGGER, complete=brokers.complete_redis_entry, deliver=brokers.deliver_redis_entry
    ),
    "signalrtrigger": BindingType(
        events=(events.SignalRInvocation,), wrap=calls.wrap_signalr, deliver=calls.deliver_signalr
    ),
    "daprbindingtrigger": _DAPR_TRIGGER,
    "daprserviceinvocationtrigger": _DAPR_TRIGGER,
    "daprtopictrigger": BindingType(
        events=(events.DaprEvent, events.CloudEvent), deliver=calls.deliver_dapr_topic
    ),
    "mcptooltrigger": BindingType(events=(events.McpToolCall,), deliver=calls.deliver_mcp_tool),
    "mcpprompttrigger": BindingType(events=(events.McpPrompt,), deliver=calls.deliver_mcp_prompt),
    "mcpresourcetrigger": BindingType(
        events=(events.McpResource,), deliver=calls.deliver_mcp_resource
    ),
}
